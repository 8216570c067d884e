using 'main.bicep'

param environmentName = 'prod'
param location = 'westeurope'
param apiAudience = 'api://00000000-0000-0000-0000-000000000001'
param dashboardClientId = '00000000-0000-0000-0000-000000000003'
param owners = '00000000-0000-0000-0000-000000000002'

var subscription = '/subscriptions/00000000-0000-0000-0000-000000000000'

param sourceVaults = [
  { id: '${subscription}/resourceGroups/team/providers/Microsoft.KeyVault/vaults/team-kv' }
  {
    id: '${subscription}/resourceGroups/edge/providers/Microsoft.KeyVault/vaults/edge-kv'
    systemTopicName: 'edge-kv-events'
    secretsOnly: true
  }
]
// Only for private clusters. Remove it otherwise.
param subnetId = '${subscription}/resourceGroups/network/providers/Microsoft.Network/virtualNetworks/hub/subnets/fleetsync'
param eventSubscriptions = ['audit']
param alertEmails = ['on-call@example.com']
param settings = { FLEETSYNC_SWEEP_SECONDS: '120' }
