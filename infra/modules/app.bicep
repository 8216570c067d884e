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
param owners string
param subnetId string
param nodeVersion string
param maximumInstanceCount int
param settings { *: string }

resource insights 'Microsoft.Insights/components@2020-02-02' existing = {
  name: insightsName
}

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
  AzureWebJobsStorage__accountName: storageName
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
        items(union(settings, serviceSettings, hostSettings)),
        setting => { name: setting.key, value: setting.value }
      )
    }
    functionAppConfig: {
      runtime: { name: 'node', version: nodeVersion }
      scaleAndConcurrency: { instanceMemoryMB: 2048, maximumInstanceCount: maximumInstanceCount }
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
