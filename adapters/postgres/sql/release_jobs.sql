-- Puts back the jobs whose worker is gone.
SELECT procrastinate_retry_job_v2(id, NULL, NULL, NULL, NULL)
FROM (
    SELECT id FROM procrastinate_jobs WHERE status = 'doing' AND worker_id IS NULL FOR UPDATE SKIP LOCKED
) AS orphan
