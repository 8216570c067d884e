# A vault certificate, as a TLS Secret on every member of the fleet. A cluster that joins later gets it too.
kind: Placement
name: wildcard-tls
fleet: shop
namespaces: [shop]
secret: { vault: team-kv, tls: wildcard }
