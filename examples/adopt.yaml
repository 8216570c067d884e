# Takes over the Secret 'payments' where it exists already. Look first: fleetsync diff -f examples/adopt.yaml
kind: Placement
name: payments
fleet: shop
namespaces: [shop]
secret:
  vault: team-kv
  data: { api-key: payments-key }
  adopt: true
  deletionPolicy: Retain
