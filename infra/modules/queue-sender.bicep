import { grant, roles } from 'roles.bicep'

param queueId string
param principalId string

resource queue 'Microsoft.ServiceBus/namespaces/queues@2022-10-01-preview' existing = {
  name: '${split(queueId, '/')[8]}/${split(queueId, '/')[10]}'
}

resource send 'Microsoft.Authorization/roleAssignments@2022-04-01' = {
  name: guid(queueId, principalId, roles.serviceBusDataSender)
  scope: queue
  properties: grant(roles.serviceBusDataSender, principalId)
}
