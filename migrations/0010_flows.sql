-- Flows, their versions, and the state of their runs
-- depends: 0005_trace

-- migrate: apply

CREATE TABLE flows (
    seq bigint NOT NULL DEFAULT nextval('object_seq'),
    created_at bigint NOT NULL,
    updated_at bigint NOT NULL,
    max_model_calls bigint NOT NULL,
    project_id integer NOT NULL REFERENCES projects ON DELETE CASCADE,
    version integer NOT NULL,
    id text COLLATE "C" NOT NULL,
    settings json NOT NULL,
    PRIMARY KEY (project_id, id)
);
CREATE INDEX flows_in_order ON flows (project_id, seq);

CREATE TABLE flow_versions (
    created_at bigint NOT NULL,
    updated_at bigint NOT NULL,
    max_model_calls bigint NOT NULL,
    project_id integer NOT NULL,
    version integer NOT NULL,
    id text COLLATE "C" NOT NULL,
    settings json NOT NULL,
    PRIMARY KEY (project_id, id, version),
    FOREIGN KEY (project_id, id) REFERENCES flows ON DELETE CASCADE
);

-- A run has its own copy of every document, so it can be edited, and outlives their deletion.
-- The row is rewritten for each execution, so all that is large is kept out of it.
CREATE TABLE flow_runs (
    project_id integer NOT NULL,
    version integer NOT NULL,
    -- Raised by each edit and each resume. The owner goes on only with the revision that it has read.
    revision integer NOT NULL,
    run_id text COLLATE "C" NOT NULL,
    flow_id text COLLATE "C" NOT NULL,
    rerun_of text COLLATE "C",
    status text NOT NULL,
    exhausted text,
    budget json NOT NULL,
    spent json NOT NULL,
    usage json NOT NULL,
    document json NOT NULL,
    sub_flows json NOT NULL,
    inputs json NOT NULL,
    question json,
    added json NOT NULL,
    -- Accepted, and not yet applied to the trace.
    edits json[] NOT NULL,
    PRIMARY KEY (project_id, run_id),
    FOREIGN KEY (project_id, run_id) REFERENCES runs ON DELETE CASCADE
) WITH (toast_tuple_target = 512);

-- migrate: rollback
