param name string
param location string
param sourceId string

resource topic 'Microsoft.EventGrid/systemTopics@2022-06-15' = {
  name: name
  location: location
  identity: { type: 'SystemAssigned' }
  properties: { source: sourceId, topicType: 'Microsoft.KeyVault.vaults' }
}
