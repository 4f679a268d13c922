-- The trace of a run: calls of server tools, and the nodes of a flow
-- depends: 0004_files

-- migrate: apply

CREATE TABLE trace_entries (
    revision bigint NOT NULL DEFAULT nextval('object_seq'),
    project_id integer NOT NULL,
    run_id text COLLATE "C" NOT NULL,
    id text COLLATE "C" NOT NULL,
    status text NOT NULL,
    -- Set for a call that the thread's later runs remember.
    remembered_in text COLLATE "C",
    entry json NOT NULL,
    PRIMARY KEY (run_id, project_id, id),
    FOREIGN KEY (project_id, run_id) REFERENCES runs ON DELETE CASCADE
);
CREATE INDEX trace_in_order ON trace_entries (run_id, project_id, revision);
CREATE INDEX remembered_calls ON trace_entries (remembered_in, project_id, revision)
    WHERE remembered_in IS NOT NULL;

-- Holds off a change of owner until the transaction ends. It locks the thread and not the run, because
-- a lease is not renewed while its run is locked, and a busy flow would lock it nearly all the time.
CREATE FUNCTION owns_run(project integer, thread text, run text, held integer) RETURNS boolean
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM FROM threads WHERE project_id = project AND id = thread FOR NO KEY UPDATE;
    RETURN EXISTS (
        SELECT FROM runs WHERE project_id = project AND id = run AND epoch = held AND status = 'in_progress'
    );
END
$$;

-- migrate: rollback
