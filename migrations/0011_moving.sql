-- What importing and retention need to know of threads and vector stores
-- depends: 0004_files

-- migrate: apply

ALTER TABLE threads
    -- The thread was in use at this time, and perhaps later: turns leave it alone, and retention catches up.
    ADD active_at bigint,
    -- An import had messages but not their thread. A later import may bring it.
    ADD is_stand_in boolean NOT NULL DEFAULT false;
-- The condition is there for the same reason as that of threads_in_order.
CREATE INDEX threads_by_idleness ON threads (project_id, coalesce(active_at, created_at))
    WHERE coalesce(active_at, created_at) IS NOT NULL;

-- Made for a thread or a run, from attachments or an inline store.
ALTER TABLE vector_stores ADD is_automatic boolean NOT NULL DEFAULT false;
CREATE INDEX automatic_stores ON vector_stores (project_id, last_active_at, id) WHERE is_automatic;

-- migrate: rollback
