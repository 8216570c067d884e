import { grant, roles } from 'roles.bicep'

param name string
param location string
param tags object
param principalId string
param eventSubscriptions string[]

var queueNames = ['work', 'requests', 'vault-events']

resource bus 'Microsoft.ServiceBus/namespaces@2022-10-01-preview' = {
  name: name
  location: location
  tags: tags
  sku: { name: 'Standard', tier: 'Standard' }
  properties: { disableLocalAuth: true, minimumTlsVersion: '1.2' }
}

resource queues 'Microsoft.ServiceBus/namespaces/queues@2022-10-01-preview' = [
  for queueName in queueNames: {
    parent: bus
    name: queueName
    properties: {
      lockDuration: 'PT1M'
      // fleetsync gives a message up sooner, so that it can first end the message's operation with the reason.
      maxDeliveryCount: 10
      // A request may hold a kubeconfig, which must not be left lying among the dead letters.
      deadLetteringOnMessageExpiration: queueName != 'requests'
    }
  }
]

resource events 'Microsoft.ServiceBus/namespaces/topics@2022-10-01-preview' = {
  parent: bus
  name: 'events'
  properties: { defaultMessageTimeToLive: 'P7D' }
}

resource subscribers 'Microsoft.ServiceBus/namespaces/topics/subscriptions@2022-10-01-preview' = [
  for subscriber in eventSubscriptions: {
    parent: events
    name: subscriber
    properties: { maxDeliveryCount: 10 }
  }
]

// Receiver and Sender are not enough. Functions starts a queue's workers by its length, which only an Owner may read. Denied
// that, it peeks at the first ten messages, and starts none if all ten are scheduled for later, as stage waits are.
resource access 'Microsoft.Authorization/roleAssignments@2022-04-01' = {
  name: guid(bus.id, principalId, roles.serviceBusDataOwner)
  scope: bus
  properties: grant(roles.serviceBusDataOwner, principalId)
}

output id string = bus.id
output queueNames string[] = queueNames
output host string = split(split(bus.properties.serviceBusEndpoint, '/')[2], ':')[0]
output vaultEventsId string = queues[indexOf(queueNames, 'vault-events')].id
