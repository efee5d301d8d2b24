CREATE TABLE held_names (
    slug text PRIMARY KEY,
    owner_id uuid NOT NULL REFERENCES owners ON DELETE CASCADE,
    held_at timestamptz NOT NULL
);
CREATE INDEX ON held_names (owner_id);

ALTER TABLE workflow_runs
    ADD COLUMN last_error text,
    ADD COLUMN calling boolean NOT NULL DEFAULT false;

-- Estimated charges are few among the tasks.
CREATE INDEX ON budget_tasks (owner_id, admitted_at, id) WHERE NOT live AND actual_cost IS NULL;
