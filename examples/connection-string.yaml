# Keys made from parts of a JSON secret, on the members that have a label.
kind: Placement
name: reports-db
fleet: shop
selector: { region: eu }
namespaces: [shop]
secret:
  vault: team-kv
  data:
    user: { object: reports, property: user }
  templates:
    url: "postgres://{{ reports.user }}:{{ reports.password | urlencode }}@db/reports"
