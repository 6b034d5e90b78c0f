-- `owner_id` is empty for the team's. `summary` is a Marketplace, and `body` a MarketplaceListing.
CREATE TABLE marketplaces (
    tenant_id TEXT NOT NULL REFERENCES tenants (id),
    owner_id TEXT NOT NULL,
    name TEXT NOT NULL,
    summary BYTEA NOT NULL,
    body BYTEA NOT NULL,
    PRIMARY KEY (tenant_id, owner_id, name)
);

-- `body` is a Plugin without its parts' content, which is in the catalog.
CREATE TABLE plugins (
    tenant_id TEXT NOT NULL REFERENCES tenants (id),
    owner_id TEXT NOT NULL,
    name TEXT NOT NULL,
    body BYTEA NOT NULL,
    PRIMARY KEY (tenant_id, owner_id, name)
);
