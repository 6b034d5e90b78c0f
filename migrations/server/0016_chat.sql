CREATE INDEX tasks_conversations ON tasks (tenant_id, deleted, position) WHERE kind < 0;

-- A tenant's bot on a messenger.
CREATE TABLE bots (
    tenant_id TEXT NOT NULL REFERENCES tenants (id),
    connector TEXT NOT NULL,
    -- The messenger's id for it. Two pollers of one bot would take each other's updates.
    account TEXT NOT NULL,
    name TEXT NOT NULL,
    sealed_token BYTEA NOT NULL,
    -- New each time that the token is set.
    setting TEXT NOT NULL,
    -- The first update that has not been dealt with, and when that was stored.
    next_update BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    problem TEXT NOT NULL,
    PRIMARY KEY (tenant_id, connector),
    UNIQUE (connector, account)
);

-- A code ends with the device that made it.
CREATE TABLE chat_codes (
    tenant_id TEXT NOT NULL REFERENCES tenants (id),
    person_id TEXT NOT NULL,
    hash TEXT NOT NULL UNIQUE,
    device_id TEXT NOT NULL REFERENCES devices (id) ON DELETE CASCADE,
    expires_at BIGINT NOT NULL,
    PRIMARY KEY (tenant_id, person_id)
);

-- A linked chat is one of its person's devices, and ends with it.
CREATE TABLE chat_links (
    tenant_id TEXT NOT NULL REFERENCES tenants (id),
    device_id TEXT PRIMARY KEY REFERENCES devices (id) ON DELETE CASCADE,
    connector TEXT NOT NULL,
    chat TEXT NOT NULL,
    -- The ids of the conversations that have been in front, separated by spaces, the present one first.
    conversations TEXT NOT NULL,
    -- How far the reply of the one in front has been shown.
    draft BYTEA NOT NULL,
    UNIQUE (tenant_id, connector, chat)
);

-- A message to a chat. It stays for a week once sent, for its buttons and so that a repeated event sends nothing.
CREATE TABLE chat_posts (
    tenant_id TEXT NOT NULL REFERENCES tenants (id),
    device_id TEXT NOT NULL REFERENCES chat_links (device_id) ON DELETE CASCADE,
    id TEXT NOT NULL,
    position BIGINT NOT NULL,
    -- The messenger's id for it; empty until it is sent.
    message_id TEXT NOT NULL,
    -- How many changes the chat has yet to see.
    due BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    body BYTEA NOT NULL,
    PRIMARY KEY (device_id, id)
);
CREATE INDEX chat_posts_by_position ON chat_posts (device_id, position);
