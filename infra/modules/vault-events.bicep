param topicName string
param subscriberName string
param queueId string

resource systemTopic 'Microsoft.EventGrid/systemTopics@2022-06-15' existing = {
  name: topicName
}

module sender 'queue-sender.bicep' = {
  name: 'fleetsync-sender-${uniqueString(systemTopic.id)}'
  scope: resourceGroup(split(queueId, '/')[2], split(queueId, '/')[4])
  params: { queueId: queueId, principalId: systemTopic.identity.principalId }
}

resource delivery 'Microsoft.EventGrid/systemTopics/eventSubscriptions@2022-06-15' = {
  parent: systemTopic
  name: subscriberName
  properties: {
    eventDeliverySchema: 'CloudEventSchemaV1_0'
    deliveryWithResourceIdentity: {
      identity: { type: 'SystemAssigned' }
      destination: { endpointType: 'ServiceBusQueue', properties: { resourceId: queueId } }
    }
    filter: {
      includedEventTypes: flatten(map(
        ['Secret', 'Certificate', 'Key'],
        kind => map(['NewVersionCreated', 'NearExpiry', 'Expired'], change => 'Microsoft.KeyVault.${kind}${change}')
      ))
    }
  }
  // Event Grid checks that it may send as the subscription is made.
  dependsOn: [sender]
}
