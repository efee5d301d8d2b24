SET TimeZone = 'UTC';
-- Statements are prepared once, perhaps while a table is still tiny, and must stay fast when it is not.
SET enable_seqscan = off;
-- Our statements are over before a compiler or a second process could start.
SET jit = off;
SET max_parallel_workers_per_gather = 0;
-- Enough to merge the search index's pending words in one pass, and to keep a search's bitmap exact.
SET work_mem = '32MB';
-- A frozen process must not hold an owner's lock for ever.
SET idle_in_transaction_session_timeout = '60s';
-- A 250 promises that the mail is on disk, whatever the server's default is.
SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off';
