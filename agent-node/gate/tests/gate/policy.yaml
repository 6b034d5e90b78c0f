# Every key that a policy can have.
preset: default

approved_directories: [~/notes, /srv/data]
host_ports:
  https://example.com/team/shop.git: [5432, 6379]

rules:
  - name: no-destroy
    action: deny
    commands: [terraform destroy, "make clean*"]
    reason: The pipeline does that.
    examples:
      match: [terraform -chdir=prod destroy]
      not_match: [terraform plan]
  - name: migrations
    action: require_approval
    paths: [db/migrations, "**/*.{sql,ddl}", ~/notes/*.md]
    access: write
    delegable: true
    reason: >
      It cannot be
      taken back.
  - {name: registries, action: allow, hosts: ["*.example.com"], reason: Ours}
  - name: tracker
    action: allow
    tools:
      - mcp__tracker__get_*
    reason: 'These only read.'
    examples:
      not_match: [{tool: mcp__tracker__close_issue, input: {id: 7}}]
