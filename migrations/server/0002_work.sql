-- A `body` is an encoded protobuf message. The columns beside it are what queries filter and sort on.

CREATE TABLE agents (
    tenant_id TEXT NOT NULL REFERENCES tenants (id),
    id TEXT NOT NULL,
    position BIGINT NOT NULL,
    -- Made from a node's inventory, and never edited since.
    seeded BIGINT NOT NULL DEFAULT 0,
    body BYTEA NOT NULL,
    PRIMARY KEY (tenant_id, id)
);

CREATE TABLE tasks (
    tenant_id TEXT NOT NULL REFERENCES tenants (id),
    id TEXT NOT NULL,
    position BIGINT NOT NULL,
    -- The ids of those who may see a private task. Empty when everyone may.
    audience TEXT NOT NULL,
    -- The session that may move the task. Empty before the first start, and after a change of agent.
    session_id TEXT NOT NULL,
    -- Who answers for its start, while it waits in the queue. Otherwise empty.
    queued_by TEXT NOT NULL,
    status TEXT NOT NULL,
    working BIGINT NOT NULL,
    deleted BIGINT NOT NULL,
    agent_id TEXT NOT NULL,
    node_id TEXT NOT NULL,
    assignee_id TEXT NOT NULL DEFAULT '',
    parent_id TEXT NOT NULL DEFAULT '',
    labels TEXT NOT NULL DEFAULT '',
    -- Negative for a conversation, which no list of tasks has.
    kind BIGINT NOT NULL DEFAULT 0,
    snoozed_until BIGINT NOT NULL DEFAULT 0,
    -- Lists are sorted by these or by `position`, highest first.
    urgency BIGINT NOT NULL DEFAULT 0,
    due_rank BIGINT NOT NULL DEFAULT 0,
    subtask_rank BIGINT NOT NULL DEFAULT 0,
    updated_at BIGINT NOT NULL DEFAULT 0,
    body BYTEA NOT NULL,
    PRIMARY KEY (tenant_id, id)
);
-- These carry every column of a filter, so that one which few tasks meet is answered without reading their rows.
CREATE INDEX tasks_by_age ON tasks (tenant_id, deleted, status, position,
    urgency, due_rank, kind, snoozed_until, assignee_id, agent_id, parent_id, audience, labels);
CREATE INDEX tasks_by_urgency ON tasks (tenant_id, deleted, status, urgency, position,
    due_rank, kind, snoozed_until, assignee_id, agent_id, parent_id, audience, labels);
CREATE INDEX tasks_by_update ON tasks (tenant_id, deleted, status, updated_at, position,
    urgency, due_rank, kind, snoozed_until, assignee_id, agent_id, parent_id, audience, labels);
CREATE INDEX tasks_by_due ON tasks (tenant_id, deleted, status, due_rank, position);
CREATE INDEX tasks_by_parent ON tasks (tenant_id, parent_id, deleted, status, subtask_rank, position)
    WHERE parent_id <> '';
CREATE INDEX tasks_working ON tasks (tenant_id, node_id, agent_id) WHERE working = 1;
CREATE INDEX tasks_queued ON tasks (tenant_id, position) WHERE queued_by <> '';

CREATE TABLE sessions (
    tenant_id TEXT NOT NULL REFERENCES tenants (id),
    id TEXT NOT NULL,
    task_id TEXT NOT NULL,
    node_id TEXT NOT NULL,
    backend TEXT NOT NULL,
    run BIGINT NOT NULL,
    PRIMARY KEY (tenant_id, id)
);
CREATE INDEX sessions_by_task ON sessions (tenant_id, task_id);

CREATE TABLE parts (
    tenant_id TEXT NOT NULL,
    session_id TEXT NOT NULL,
    part BIGINT NOT NULL,
    seq BIGINT NOT NULL,
    body BYTEA NOT NULL,
    PRIMARY KEY (tenant_id, session_id, part),
    FOREIGN KEY (tenant_id, session_id) REFERENCES sessions (tenant_id, id)
);

-- A row is removed when the node acknowledges it.
CREATE TABLE commands (
    tenant_id TEXT NOT NULL REFERENCES tenants (id),
    id TEXT NOT NULL,
    position BIGINT NOT NULL,
    node_id TEXT NOT NULL,
    body BYTEA NOT NULL,
    PRIMARY KEY (tenant_id, id)
);
CREATE INDEX commands_by_node ON commands (tenant_id, node_id, position);

CREATE TABLE approvals (
    tenant_id TEXT NOT NULL REFERENCES tenants (id),
    id TEXT NOT NULL,
    position BIGINT NOT NULL,
    task_id TEXT NOT NULL,
    session_id TEXT NOT NULL,
    state TEXT NOT NULL,
    body BYTEA NOT NULL,
    PRIMARY KEY (tenant_id, id)
);
CREATE INDEX approvals_by_state ON approvals (tenant_id, state, position);
