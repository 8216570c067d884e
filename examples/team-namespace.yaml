# The long form, which fits every resource type: a namespace of one cluster, and the team that may sync secrets to it.
id: /subscriptions/00000000-0000-0000-0000-000000000000/resourceGroups/default/providers/Microsoft.ExtendedLocation/customLocations/east-shop
properties:
  hostResourceId: /subscriptions/00000000-0000-0000-0000-000000000000/resourceGroups/default/providers/Microsoft.Kubernetes/connectedClusters/east
  namespace: shop
---
id: /subscriptions/00000000-0000-0000-0000-000000000000/resourceGroups/default/providers/Microsoft.ExtendedLocation/customLocations/east-shop/providers/FleetSync.Authorization/roleAssignments/shop-team
properties:
  principalId: 11111111-1111-1111-1111-111111111111
  role: Contributor
