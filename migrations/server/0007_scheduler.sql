-- The event bus. `seq` counts a tenant's events without gaps, in the order of commits.
CREATE TABLE events (
    tenant_id TEXT NOT NULL REFERENCES tenants (id),
    seq BIGINT NOT NULL,
    at BIGINT NOT NULL,
    body BYTEA NOT NULL,
    PRIMARY KEY (tenant_id, seq)
);

-- The last event that a consumer has dealt with.
CREATE TABLE event_cursors (
    tenant_id TEXT NOT NULL REFERENCES tenants (id),
    consumer TEXT NOT NULL,
    seq BIGINT NOT NULL,
    PRIMARY KEY (tenant_id, consumer)
);

-- When a job next runs for one of its subjects.
CREATE TABLE timers (
    tenant_id TEXT NOT NULL REFERENCES tenants (id),
    job TEXT NOT NULL,
    subject TEXT NOT NULL,
    due_at BIGINT NOT NULL,
    -- New each time that the timer is set, so that a run that was under way does not undo the setting.
    setting TEXT NOT NULL,
    failures BIGINT NOT NULL,
    PRIMARY KEY (tenant_id, job, subject)
);
CREATE INDEX timers_by_time ON timers (job, due_at);

CREATE TABLE webhooks (
    tenant_id TEXT NOT NULL REFERENCES tenants (id),
    id TEXT NOT NULL,
    position BIGINT NOT NULL,
    secret BYTEA NOT NULL,
    -- The admin who answers for its URL. Empty once they are no admin.
    admin_id TEXT NOT NULL DEFAULT '',
    body BYTEA NOT NULL,
    PRIMARY KEY (tenant_id, id)
);

CREATE TABLE webhook_deliveries (
    tenant_id TEXT NOT NULL,
    webhook_id TEXT NOT NULL,
    id TEXT NOT NULL,
    position BIGINT NOT NULL,
    -- The time of the next attempt, or 0 when there will be none.
    due_at BIGINT NOT NULL,
    payload TEXT NOT NULL,
    body BYTEA NOT NULL,
    PRIMARY KEY (tenant_id, webhook_id, id),
    FOREIGN KEY (tenant_id, webhook_id) REFERENCES webhooks (tenant_id, id) ON DELETE CASCADE
);
CREATE INDEX webhook_deliveries_by_age ON webhook_deliveries (tenant_id, webhook_id, position);
CREATE INDEX webhook_deliveries_due ON webhook_deliveries (tenant_id, webhook_id, due_at) WHERE due_at > 0;

-- A node with no row has auto-run off, and no limits.
CREATE TABLE node_paces (
    tenant_id TEXT NOT NULL REFERENCES tenants (id),
    node_id TEXT NOT NULL,
    body BYTEA NOT NULL,
    PRIMARY KEY (tenant_id, node_id)
);

-- The errands that hold a place on their node, or wait for one.
CREATE TABLE errand_places (
    tenant_id TEXT NOT NULL REFERENCES tenants (id),
    session_id TEXT NOT NULL,
    position BIGINT NOT NULL,
    task_id TEXT NOT NULL,
    node_id TEXT NOT NULL,
    agent_id TEXT NOT NULL,
    -- The task in whose place it may run, or empty.
    lender_id TEXT NOT NULL,
    automatic BIGINT NOT NULL,
    -- NULL once it is sent.
    prompt BYTEA,
    PRIMARY KEY (tenant_id, session_id)
);

CREATE TABLE recurrences (
    tenant_id TEXT NOT NULL REFERENCES tenants (id),
    id TEXT NOT NULL,
    position BIGINT NOT NULL,
    body BYTEA NOT NULL,
    template BYTEA NOT NULL,
    PRIMARY KEY (tenant_id, id)
);
