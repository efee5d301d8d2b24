-- Some may be gone already: an earlier report got through unanswered, or another worker ran them too.
SELECT procrastinate_finish_job_v1(id, 'succeeded', true)
FROM (SELECT id FROM procrastinate_jobs WHERE id = ANY ($1::bigint[]) ORDER BY id FOR UPDATE) AS finished
