-- A new worker id, which takes over the jobs that this process still holds.
WITH worker AS (
    SELECT worker_id FROM procrastinate_register_worker_v1()
), kept AS (
    UPDATE procrastinate_jobs SET worker_id = (SELECT worker_id FROM worker)
    WHERE id = ANY ($1::bigint[]) AND status = 'doing'
)
SELECT worker_id FROM worker
