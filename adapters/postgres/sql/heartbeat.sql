-- Says that this worker lives, and removes those that have been silent for $2 seconds.
SELECT
    procrastinate_update_heartbeat_v1($1::bigint),
    (SELECT count(*) FROM procrastinate_prune_stalled_workers_v1($2::float))
