targetScope = 'subscription'

type SourceVault = {
  @description('The resource id of a Key Vault that uses Azure RBAC, in any resource group of this tenant.')
  id: string

  @description('The system topic that the vault already has, since it can have only one. It needs a system-assigned identity.')
  systemTopicName: string?

  @description('Leaves out the role that reads certificates and public keys.')
  secretsOnly: bool?
}

@description('Names this deployment. Another name makes another, empty, deployment.')
@minLength(1)
@maxLength(40)
param environmentName string

@description('A region that offers Flex Consumption.')
param location string

param resourceGroupName string = 'rg-${environmentName}'

@description('The client id, or api:// URI, of the Entra application that callers ask tokens for.')
@minLength(1)
param apiAudience string

@description('The object ids of the Owners, comma-separated.')
@minLength(1)
param owners string

@description('The client id of the Entra application with which the dashboard signs people in.')
param dashboardClientId string = ''

@description('The vaults that fleetsync may read as itself, and whose events it receives.')
param sourceVaults SourceVault[] = []

@description('A subnet delegated to Microsoft.App/environments, through which private clusters are reached.')
param subnetId string = ''

@description('The names of subscriptions to make on the events topic.')
param eventSubscriptions string[] = []

param alertEmails string[] = []

@allowed(['22', '24'])
param nodeVersion string = '22'

@minValue(1)
@maxValue(1000)
param maximumInstanceCount int = 40

@description('Instances that are kept running for each of the two functions that a rotation passes, so that it waits for no cold start. They are billed while idle.')
@minValue(0)
@maxValue(20)
param alwaysReadyWorkers int = 0

@description('For one deployment after `azd down`: brings the deleted sealing vault back, whose name stays taken for 90 days.')
param recoverSealingVault bool = false

@description('Further app settings. They can replace those that follow from the cloud, and none that names a resource of this template.')
param settings { *: string } = {}

var suffix = uniqueString(subscription().id, resourceGroupName)
var name = 'fleetsync-${suffix}'
var tags = { 'azd-env-name': environmentName }

resource group 'Microsoft.Resources/resourceGroups@2024-03-01' = {
  name: resourceGroupName
  location: location
  tags: tags
}

module identity 'modules/identity.bicep' = {
  name: 'identity'
  scope: group
  params: { name: name, location: location, tags: tags }
}

module storage 'modules/storage.bicep' = {
  name: 'storage'
  scope: group
  params: { name: 'fleetsync${suffix}', location: location, tags: tags, principalId: identity.outputs.principalId }
}

module bus 'modules/bus.bicep' = {
  name: 'bus'
  scope: group
  params: {
    name: name
    location: location
    tags: tags
    principalId: identity.outputs.principalId
    eventSubscriptions: eventSubscriptions
  }
}

module sealing 'modules/sealing.bicep' = {
  name: 'sealing'
  scope: group
  params: {
    name: name
    location: location
    tags: tags
    principalId: identity.outputs.principalId
    recover: recoverSealingVault
  }
}

module monitoring 'modules/monitoring.bicep' = {
  name: 'monitoring'
  scope: group
  params: { name: name, location: location, tags: tags, principalId: identity.outputs.principalId }
}

module alerts 'modules/alerts.bicep' = {
  name: 'alerts'
  scope: group
  params: {
    location: location
    tags: tags
    busId: bus.outputs.id
    queueNames: bus.outputs.queueNames
    sweepSeconds: int(split(trim(settings.?FLEETSYNC_SWEEP_SECONDS ?? '300'), '.')[0])
    insightsId: monitoring.outputs.insightsId
    emails: alertEmails
  }
}

module app 'modules/app.bicep' = {
  name: 'app'
  scope: group
  params: {
    name: name
    location: location
    tags: tags
    identityId: identity.outputs.id
    clientId: identity.outputs.clientId
    storageName: storage.outputs.name
    packagesUrl: storage.outputs.packagesUrl
    tablesUrl: storage.outputs.tablesUrl
    busHost: bus.outputs.host
    sealingKeyUri: sealing.outputs.keyUri
    insightsName: monitoring.outputs.insightsName
    apiAudience: apiAudience
    dashboardClientId: dashboardClientId
    owners: owners
    subnetId: subnetId
    nodeVersion: nodeVersion
    maximumInstanceCount: maximumInstanceCount
    alwaysReadyWorkers: alwaysReadyWorkers
    settings: settings
  }
}

module sources 'modules/source-vault.bicep' = [
  for vault in sourceVaults: {
    name: 'fleetsync-vault-${uniqueString(suffix, vault.id)}'
    scope: resourceGroup(split(vault.id, '/')[2], split(vault.id, '/')[4])
    params: {
      vaultName: split(vault.id, '/')[8]
      systemTopicName: vault.?systemTopicName ?? ''
      secretsOnly: vault.?secretsOnly ?? false
      subscriberName: name
      principalId: identity.outputs.principalId
      queueId: bus.outputs.vaultEventsId
    }
  }
]

output AZURE_RESOURCE_GROUP string = group.name
output FLEETSYNC_APP_NAME string = name
output FLEETSYNC_URL string = app.outputs.url
output FLEETSYNC_IDENTITY_CLIENT_ID string = identity.outputs.clientId
output FLEETSYNC_IDENTITY_PRINCIPAL_ID string = identity.outputs.principalId
output FLEETSYNC_SEALING_KEY_URI string = sealing.outputs.keyUri
