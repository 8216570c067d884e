param name string
param location string
param tags object
param identityId string
param clientId string
param storageName string
param packagesUrl string
param tablesUrl string
param busHost string
param sealingKeyUri string
param insightsName string
param apiAudience string
param dashboardClientId string
param owners string
param subnetId string
param nodeVersion string
param maximumInstanceCount int
param alwaysReadyWorkers int
param settings { *: string }

resource insights 'Microsoft.Insights/components@2020-02-02' existing = {
  name: insightsName
}

// What `settings` may replace.
var defaultSettings = {
  AZURE_AUTHORITY_HOST: environment().authentication.loginEndpoint
  FLEETSYNC_ARM_URL: environment().resourceManager
  // Azure gives it with a dot in front.
  FLEETSYNC_VAULT_SUFFIX: substring(environment().suffixes.keyvaultDns, 1)
  FLEETSYNC_UI_CLIENT_ID: dashboardClientId
  // The host reads a whole body before fleetsync can check its token. Its own limit is 100 MB, and fleetsync's is 1 MiB.
  FUNCTIONS_REQUEST_BODY_SIZE_LIMIT: '2097152'
}

// A rotation passes both, and each function has instances of its own.
var rotationFunctions = ['queue-vault-events', 'queue-work']

// What fleetsync reads.
var serviceSettings = {
  AZURE_TENANT_ID: tenant().tenantId
  AZURE_CLIENT_ID: clientId
  FLEETSYNC_API_AUDIENCE: apiAudience
  FLEETSYNC_OWNERS: owners
  FLEETSYNC_TABLES: tablesUrl
  FLEETSYNC_SERVICEBUS: busHost
  FLEETSYNC_SEALING_KEY_URI: sealingKeyUri
}

// What the Functions host reads. No setting may be called just FLEETSYNC_BUS: it would be taken for a connection string.
var hostSettings = {
  // In place of the account's name, which the host takes to be in the public cloud.
  AzureWebJobsStorage__blobServiceUri: 'https://${storageName}.blob.${environment().suffixes.storage}'
  AzureWebJobsStorage__queueServiceUri: 'https://${storageName}.queue.${environment().suffixes.storage}'
  AzureWebJobsStorage__tableServiceUri: 'https://${storageName}.table.${environment().suffixes.storage}'
  AzureWebJobsStorage__credential: 'managedidentity'
  AzureWebJobsStorage__clientId: clientId
  FLEETSYNC_BUS__fullyQualifiedNamespace: busHost
  FLEETSYNC_BUS__credential: 'managedidentity'
  FLEETSYNC_BUS__clientId: clientId
  APPLICATIONINSIGHTS_CONNECTION_STRING: insights.properties.ConnectionString
  APPLICATIONINSIGHTS_AUTHENTICATION_STRING: 'Authorization=AAD;ClientId=${clientId}'
}

resource plan 'Microsoft.Web/serverfarms@2023-12-01' = {
  name: name
  location: location
  tags: tags
  kind: 'functionapp'
  sku: { name: 'FC1', tier: 'FlexConsumption' }
  properties: { reserved: true }
}

resource app 'Microsoft.Web/sites@2023-12-01' = {
  name: name
  location: location
  // This tag is how azd finds the app for the service of that name in azure.yaml.
  tags: union(tags, { 'azd-service-name': 'fleetsync' })
  kind: 'functionapp,linux'
  identity: { type: 'UserAssigned', userAssignedIdentities: { '${identityId}': {} } }
  properties: {
    serverFarmId: plan.id
    httpsOnly: true
    keyVaultReferenceIdentity: identityId
    virtualNetworkSubnetId: empty(subnetId) ? null : subnetId
    siteConfig: {
      minTlsVersion: '1.2'
      appSettings: map(
        items(union(defaultSettings, settings, serviceSettings, hostSettings)),
        setting => { name: setting.key, value: setting.value }
      )
    }
    functionAppConfig: {
      runtime: { name: 'node', version: nodeVersion }
      scaleAndConcurrency: {
        instanceMemoryMB: 2048
        maximumInstanceCount: maximumInstanceCount
        alwaysReady: map(
          alwaysReadyWorkers > 0 ? rotationFunctions : [],
          worker => { name: 'function:${worker}', instanceCount: alwaysReadyWorkers }
        )
      }
      deployment: {
        storage: {
          type: 'blobContainer'
          value: packagesUrl
          authentication: { type: 'UserAssignedIdentity', userAssignedIdentityResourceId: identityId }
        }
      }
    }
  }
}

output url string = 'https://${app.properties.defaultHostName}'
