-- Its jobs are left without a worker.
SELECT procrastinate_unregister_worker_v1($1::bigint)
