-- Since the oldest due job was deferred or put back, or since its time came.
SELECT extract(epoch FROM now() - greatest(
    job.scheduled_at, (SELECT max(at) FROM procrastinate_events WHERE job_id = job.id AND type <> 'scheduled')
))
FROM procrastinate_jobs job
WHERE status = 'todo' AND (scheduled_at IS NULL OR scheduled_at <= now())
ORDER BY id
LIMIT 1
