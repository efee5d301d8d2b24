-- On the caller's transaction, which makes the job table an outbox.
SELECT procrastinate_defer_jobs_v1(array_agg(job))
FROM json_populate_recordset(NULL::procrastinate_job_to_defer_v1, $1::json) AS job
