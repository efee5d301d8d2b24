-- In $3 seconds, unless the job is no longer this worker's.
SELECT procrastinate_retry_job_v2(id, now() + make_interval(secs => $3::float), NULL, NULL, NULL)
FROM (
    SELECT id FROM procrastinate_jobs WHERE id = $1::bigint AND worker_id = $2::bigint AND status = 'doing' FOR UPDATE
) AS failed
