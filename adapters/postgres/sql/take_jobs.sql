-- Up to $2 due jobs for the worker $1, most urgent first. It stops at the first fetch that finds none.
WITH RECURSIVE taken (place, job) AS (
    SELECT 1, procrastinate_fetch_job_v2(NULL, $1::bigint)
    UNION ALL
    SELECT place + 1, procrastinate_fetch_job_v2(NULL, $1::bigint)
    FROM taken
    WHERE (job).id IS NOT NULL AND place < $2::integer
)
SELECT (job).id, (job).task_name, (job).args, (job).attempts FROM taken WHERE (job).id IS NOT NULL ORDER BY place
