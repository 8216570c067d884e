# Each new password goes to the canary first, and to production once someone approves.
kind: Strategy
name: rings
fleet: shop
stages:
  - { name: canary, groups: [{ name: canary }] }
  - { name: prod, groups: [{ name: prod }] }
---
kind: Placement
name: orders-db
fleet: shop
strategy: rings
approvalBefore: [prod]
namespaces: [shop]
secret:
  vault: team-kv
  data: { password: db-password }
