-- The credentials of assistants' tools
-- depends: 0004_files

-- migrate: apply

-- `sealed` opens only with the server's secret key, for this project and for the origin of `address`.
CREATE TABLE credentials (
    project_id integer NOT NULL,
    assistant_id text COLLATE "C" NOT NULL,
    address text COLLATE "C" NOT NULL,
    sealed bytea NOT NULL,
    PRIMARY KEY (project_id, assistant_id, address),
    FOREIGN KEY (project_id, assistant_id) REFERENCES assistants ON DELETE CASCADE
);

-- migrate: rollback

DROP TABLE credentials;
