// Deployed in the vault's own resource group: lets fleetsync read the vault, and sends it the vault's events.
import { grant, roles } from 'roles.bicep'

param vaultName string
param systemTopicName string
param secretsOnly bool
param subscriberName string
param principalId string
param queueId string

var topicName = empty(systemTopicName) ? '${vaultName}-events' : systemTopicName
var uniquePart = uniqueString(subscriberName, vaultName)

resource vault 'Microsoft.KeyVault/vaults@2023-07-01' existing = {
  name: vaultName
}

// Key Vault Reader is the least role that reads public keys and certificates.
resource read 'Microsoft.Authorization/roleAssignments@2022-04-01' = [
  for role in concat([roles.keyVaultSecretsUser], secretsOnly ? [] : [roles.keyVaultReader]): {
    name: guid(vault.id, principalId, role)
    scope: vault
    properties: grant(role, principalId)
  }
]

// A module, because only a parameter can carry the vault's region, which is not known until it is looked up.
module topic 'system-topic.bicep' = if (empty(systemTopicName)) {
  name: 'fleetsync-topic-${uniquePart}'
  params: { name: topicName, location: vault.location, sourceId: vault.id }
}

module events 'vault-events.bicep' = {
  name: 'fleetsync-events-${uniquePart}'
  params: { topicName: topicName, subscriberName: subscriberName, queueId: queueId }
  dependsOn: [topic]
}
