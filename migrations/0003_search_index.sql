-- The search index: documents, passages, vectors and keyword postings
-- depends: 0002_assistants

-- migrate: apply

CREATE EXTENSION IF NOT EXISTS vector;

CREATE TABLE search_indexes (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    project_id integer NOT NULL REFERENCES projects ON DELETE CASCADE
);

-- A document takes a new id whenever it is indexed again, so an id always means the same passages.
CREATE TABLE search_documents (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    index_id bigint NOT NULL REFERENCES search_indexes ON DELETE CASCADE,
    project_id integer NOT NULL,
    max_tokens integer NOT NULL,
    overlap_tokens integer NOT NULL,
    file_id text COLLATE "C" NOT NULL,
    embedder text COLLATE "C" NOT NULL,
    filename json NOT NULL,
    attributes json NOT NULL,
    -- The attributes again, for filters, without the NUL characters that jsonb cannot hold.
    facets jsonb NOT NULL,
    UNIQUE (index_id, file_id)
);
CREATE INDEX search_documents_by_facet ON search_documents USING gin (facets jsonb_path_ops)
    WITH (fastupdate = off);

-- Passages overlap. The first `stride` characters of each, joined in order, are the document's text.
CREATE TABLE search_passages (
    document_id bigint NOT NULL REFERENCES search_documents ON DELETE CASCADE,
    project_id integer NOT NULL,
    position integer NOT NULL,
    stride integer NOT NULL,
    text text NOT NULL,
    PRIMARY KEY (document_id, position)
);

-- One unit vector for each window of a passage. Even large ones stay in the row, where they are quick to read.
CREATE TABLE search_vectors (
    document_id bigint NOT NULL REFERENCES search_documents ON DELETE CASCADE,
    project_id integer NOT NULL,
    position integer NOT NULL,
    number integer NOT NULL,
    embedding halfvec NOT NULL,
    PRIMARY KEY (document_id, position, number)
) WITH (toast_tuple_target = 8160);

-- Segments never change: each write adds its own, and small ones are later replaced by their merger.
-- locum.retrieval.segments has the layout of the bytea columns here and in search_postings.
CREATE TABLE search_segments (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    index_id bigint NOT NULL REFERENCES search_indexes ON DELETE CASCADE,
    project_id integer NOT NULL,
    size integer NOT NULL,
    embedder text COLLATE "C" NOT NULL,
    passages bytea NOT NULL,
    owners bytea NOT NULL,
    sketches bytea NOT NULL,
    frequent bytea NOT NULL
);
ALTER TABLE search_segments ALTER sketches SET STORAGE EXTERNAL;
CREATE INDEX search_segments_by_index ON search_segments (index_id);

-- A run of a segment's sorted terms. The postings of terms[n] lie between the bytes bounds[n] and bounds[n + 1].
CREATE TABLE search_postings (
    segment_id bigint NOT NULL REFERENCES search_segments ON DELETE CASCADE,
    last_term bigint NOT NULL,
    project_id integer NOT NULL,
    terms bigint[] NOT NULL,
    bounds integer[] NOT NULL,
    postings bytea NOT NULL,
    PRIMARY KEY (segment_id, last_term)
) WITH (toast_tuple_target = 8160);
ALTER TABLE search_postings ALTER postings SET STORAGE EXTERNAL;

-- Documents that are gone, but that a segment may still mention.
CREATE TABLE search_removals (
    index_id bigint NOT NULL REFERENCES search_indexes ON DELETE CASCADE,
    document_id bigint NOT NULL,
    project_id integer NOT NULL,
    PRIMARY KEY (index_id, document_id)
);

-- migrate: rollback

DROP TABLE search_removals, search_postings, search_segments, search_vectors, search_passages,
    search_documents, search_indexes;
