"""The fields of a pod template in Kubernetes 1.34, with their types and defaults.

A type is its name, then its fields as `name:type=default`. A field with no type is a string. `[T]` is a list
and `{T}` a map. `?` marks an optional field, whose zero value means something and is stored; the server takes
the zero value of any other field for its absence. The live tests hold this table against a real server.
"""

import json
import re
from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple

_TABLE = """
PodTemplateSpec metadata:ObjectMeta spec:PodSpec
PodSpec activeDeadlineSeconds:int? affinity:Affinity? automountServiceAccountToken:bool?
    containers:[Container] dnsConfig:PodDNSConfig? dnsPolicy=ClusterFirst enableServiceLinks:bool?
    ephemeralContainers:[Container] hostAliases:[HostAlias] hostIPC:bool hostNetwork:bool hostPID:bool
    hostUsers:bool? hostname hostnameOverride:str? imagePullSecrets:[LocalObjectReference]
    initContainers:[Container] nodeName nodeSelector:{str} os:PodOS? overhead:{quantity}
    preemptionPolicy:str? priority:int? priorityClassName readinessGates:[PodReadinessGate]
    resourceClaims:[PodResourceClaim] resources:ResourceRequirements? restartPolicy=Always
    runtimeClassName:str? schedulerName=default-scheduler schedulingGates:[PodSchedulingGate]
    securityContext:PodSecurityContext serviceAccount serviceAccountName setHostnameAsFQDN:bool?
    shareProcessNamespace:bool? subdomain terminationGracePeriodSeconds:int?=30 tolerations:[Toleration]
    topologySpreadConstraints:[TopologySpreadConstraint] volumes:[Volume]
Affinity nodeAffinity:NodeAffinity? podAffinity:PodAffinity? podAntiAffinity:PodAntiAffinity?
NodeAffinity preferredDuringSchedulingIgnoredDuringExecution:[PreferredSchedulingTerm]
    requiredDuringSchedulingIgnoredDuringExecution:NodeSelector?
PreferredSchedulingTerm preference:NodeSelectorTerm weight:int
NodeSelectorTerm matchExpressions:[NodeSelectorRequirement] matchFields:[NodeSelectorRequirement]
NodeSelectorRequirement key operator values:[str]
NodeSelector nodeSelectorTerms:[NodeSelectorTerm]
PodAffinity preferredDuringSchedulingIgnoredDuringExecution:[WeightedPodAffinityTerm]
    requiredDuringSchedulingIgnoredDuringExecution:[PodAffinityTerm]
WeightedPodAffinityTerm podAffinityTerm:PodAffinityTerm weight:int
PodAffinityTerm labelSelector:LabelSelector? matchLabelKeys:[str] mismatchLabelKeys:[str]
    namespaceSelector:LabelSelector? namespaces:[str] topologyKey
LabelSelector matchExpressions:[LabelSelectorRequirement] matchLabels:{str}
LabelSelectorRequirement key operator values:[str]
PodAntiAffinity preferredDuringSchedulingIgnoredDuringExecution:[WeightedPodAffinityTerm]
    requiredDuringSchedulingIgnoredDuringExecution:[PodAffinityTerm]
Container args:[str] command:[str] env:[EnvVar] envFrom:[EnvFromSource] image imagePullPolicy
    lifecycle:Lifecycle? livenessProbe:Probe? name ports:[ContainerPort] readinessProbe:Probe?
    resizePolicy:[ContainerResizePolicy] resources:ResourceRequirements restartPolicy:str?
    restartPolicyRules:[ContainerRestartRule] securityContext:SecurityContext? startupProbe:Probe?
    stdin:bool stdinOnce:bool terminationMessagePath=/dev/termination-log terminationMessagePolicy=File
    tty:bool volumeDevices:[VolumeDevice] volumeMounts:[VolumeMount] workingDir
EnvVar name value valueFrom:EnvVarSource?
EnvVarSource configMapKeyRef:ConfigMapKeySelector? fieldRef:ObjectFieldSelector? fileKeyRef:FileKeySelector?
    resourceFieldRef:ResourceFieldSelector? secretKeyRef:SecretKeySelector?
ConfigMapKeySelector key name optional:bool?
ObjectFieldSelector apiVersion=v1 fieldPath
FileKeySelector key optional:bool?=false path volumeName
ResourceFieldSelector containerName divisor:quantity=0 resource
SecretKeySelector key name optional:bool?
EnvFromSource configMapRef:ConfigMapEnvSource? prefix secretRef:SecretEnvSource?
ConfigMapEnvSource name optional:bool?
SecretEnvSource name optional:bool?
Lifecycle postStart:LifecycleHandler? preStop:LifecycleHandler? stopSignal:str?
LifecycleHandler exec:ExecAction? httpGet:HTTPGetAction? sleep:SleepAction? tcpSocket:TCPSocketAction?
ExecAction command:[str]
HTTPGetAction host httpHeaders:[HTTPHeader] path=/ port:port scheme=HTTP
HTTPHeader name value
SleepAction seconds:int
TCPSocketAction host port:port
Probe exec:ExecAction? failureThreshold:int=3 grpc:GRPCAction? httpGet:HTTPGetAction?
    initialDelaySeconds:int periodSeconds:int=10 successThreshold:int=1 tcpSocket:TCPSocketAction?
    terminationGracePeriodSeconds:int? timeoutSeconds:int=1
GRPCAction port:int service:str?=
ContainerPort containerPort:int hostIP hostPort:int name protocol=TCP
ContainerResizePolicy resourceName restartPolicy
ResourceRequirements claims:[ResourceClaim] limits:{quantity} requests:{quantity}
ResourceClaim name request
ContainerRestartRule action exitCodes:ContainerRestartRuleOnExitCodes?
ContainerRestartRuleOnExitCodes operator values:[int]
SecurityContext allowPrivilegeEscalation:bool? appArmorProfile:AppArmorProfile? capabilities:Capabilities?
    privileged:bool? procMount:str? readOnlyRootFilesystem:bool? runAsGroup:int? runAsNonRoot:bool?
    runAsUser:int? seLinuxOptions:SELinuxOptions? seccompProfile:SeccompProfile?
    windowsOptions:WindowsSecurityContextOptions?
AppArmorProfile localhostProfile:str? type
Capabilities add:[str] drop:[str]
SELinuxOptions level role type user
SeccompProfile localhostProfile:str? type
WindowsSecurityContextOptions gmsaCredentialSpec:str? gmsaCredentialSpecName:str? hostProcess:bool?
    runAsUserName:str?
VolumeDevice devicePath name
VolumeMount mountPath mountPropagation:str? name readOnly:bool recursiveReadOnly:str? subPath subPathExpr
PodDNSConfig nameservers:[str] options:[PodDNSConfigOption] searches:[str]
PodDNSConfigOption name value:str?
HostAlias hostnames:[str] ip
LocalObjectReference name
PodOS name
PodReadinessGate conditionType
PodResourceClaim name resourceClaimName:str? resourceClaimTemplateName:str?
PodSchedulingGate name
PodSecurityContext appArmorProfile:AppArmorProfile? fsGroup:int? fsGroupChangePolicy:str? runAsGroup:int?
    runAsNonRoot:bool? runAsUser:int? seLinuxChangePolicy:str? seLinuxOptions:SELinuxOptions?
    seccompProfile:SeccompProfile? supplementalGroups:[int] supplementalGroupsPolicy:str? sysctls:[Sysctl]
    windowsOptions:WindowsSecurityContextOptions?
Sysctl name value
Toleration effect key operator tolerationSeconds:int? value
TopologySpreadConstraint labelSelector:LabelSelector? matchLabelKeys:[str] maxSkew:int minDomains:int?
    nodeAffinityPolicy:str? nodeTaintsPolicy:str? topologyKey whenUnsatisfiable
Volume awsElasticBlockStore:AWSElasticBlockStoreVolume? azureDisk:AzureDiskVolume?
    azureFile:AzureFileVolume? cephfs:CephFSVolume? cinder:CinderVolume? configMap:ConfigMapVolume?
    csi:CSIVolume? downwardAPI:DownwardAPIVolume? emptyDir:EmptyDirVolume? ephemeral:EphemeralVolume?
    fc:FCVolume? flexVolume:FlexVolume? flocker:FlockerVolume? gcePersistentDisk:GCEPersistentDiskVolume?
    gitRepo:GitRepoVolume? glusterfs:GlusterfsVolume? hostPath:HostPathVolume? image:ImageVolume?
    iscsi:ISCSIVolume? name nfs:NFSVolume? persistentVolumeClaim:PersistentVolumeClaimVolume?
    photonPersistentDisk:PhotonPersistentDiskVolume? portworxVolume:PortworxVolume?
    projected:ProjectedVolume? quobyte:QuobyteVolume? rbd:RBDVolume? scaleIO:ScaleIOVolume?
    secret:SecretVolume? storageos:StorageOSVolume? vsphereVolume:VsphereVirtualDiskVolume?
AWSElasticBlockStoreVolume fsType partition:int readOnly:bool volumeID
AzureDiskVolume cachingMode:str?=ReadWrite diskName diskURI fsType:str?=ext4 kind:str?=Shared
    readOnly:bool?=false
AzureFileVolume readOnly:bool secretName shareName
CephFSVolume monitors:[str] path readOnly:bool secretFile secretRef:LocalObjectReference? user
CinderVolume fsType readOnly:bool secretRef:LocalObjectReference? volumeID
ConfigMapVolume defaultMode:int?=420 items:[KeyToPath] name optional:bool?
KeyToPath key mode:int? path
CSIVolume driver fsType:str? nodePublishSecretRef:LocalObjectReference? readOnly:bool?
    volumeAttributes:{str}
DownwardAPIVolume defaultMode:int?=420 items:[DownwardAPIVolumeFile]
DownwardAPIVolumeFile fieldRef:ObjectFieldSelector? mode:int? path resourceFieldRef:ResourceFieldSelector?
EmptyDirVolume medium sizeLimit:quantity?
EphemeralVolume volumeClaimTemplate:PersistentVolumeClaimTemplate?
PersistentVolumeClaimTemplate metadata:ObjectMeta spec:PersistentVolumeClaimSpec
PersistentVolumeClaimSpec accessModes:[str] dataSource:TypedLocalObjectReference?
    dataSourceRef:TypedObjectReference? resources:VolumeResourceRequirements selector:LabelSelector?
    storageClassName:str? volumeAttributesClassName:str? volumeMode:str?=Filesystem volumeName
TypedLocalObjectReference apiGroup:str? kind name
TypedObjectReference apiGroup:str? kind name namespace:str?
VolumeResourceRequirements limits:{quantity} requests:{quantity}
FCVolume fsType lun:int? readOnly:bool targetWWNs:[str] wwids:[str]
FlexVolume driver fsType options:{str} readOnly:bool secretRef:LocalObjectReference?
FlockerVolume datasetName datasetUUID
GCEPersistentDiskVolume fsType partition:int pdName readOnly:bool
GitRepoVolume directory repository revision
GlusterfsVolume endpoints path readOnly:bool
HostPathVolume path type:str?=
ImageVolume pullPolicy reference
ISCSIVolume chapAuthDiscovery:bool chapAuthSession:bool fsType initiatorName:str? iqn iscsiInterface=default
    lun:int portals:[str] readOnly:bool secretRef:LocalObjectReference? targetPortal
NFSVolume path readOnly:bool server
PersistentVolumeClaimVolume claimName readOnly:bool
PhotonPersistentDiskVolume fsType pdID
PortworxVolume fsType readOnly:bool volumeID
ProjectedVolume defaultMode:int?=420 sources:[VolumeProjection]
VolumeProjection clusterTrustBundle:ClusterTrustBundleProjection? configMap:ConfigMapProjection?
    downwardAPI:DownwardAPIProjection? podCertificate:PodCertificateProjection? secret:SecretProjection?
    serviceAccountToken:ServiceAccountTokenProjection?
ClusterTrustBundleProjection labelSelector:LabelSelector? name:str? optional:bool? path signerName:str?
ConfigMapProjection items:[KeyToPath] name optional:bool?
DownwardAPIProjection items:[DownwardAPIVolumeFile]
PodCertificateProjection certificateChainPath credentialBundlePath keyPath keyType maxExpirationSeconds:int?
    signerName
SecretProjection items:[KeyToPath] name optional:bool?
ServiceAccountTokenProjection audience expirationSeconds:int?=3600 path
QuobyteVolume group readOnly:bool registry tenant user volume
RBDVolume fsType image keyring=/etc/ceph/keyring monitors:[str] pool=rbd readOnly:bool
    secretRef:LocalObjectReference? user=admin
ScaleIOVolume fsType=xfs gateway protectionDomain readOnly:bool secretRef:LocalObjectReference?
    sslEnabled:bool storageMode=ThinProvisioned storagePool system volumeName
SecretVolume defaultMode:int?=420 items:[KeyToPath] optional:bool? secretName
StorageOSVolume fsType readOnly:bool secretRef:LocalObjectReference? volumeName volumeNamespace
VsphereVirtualDiskVolume fsType storagePolicyID storagePolicyName volumePath
ObjectMeta annotations:{str} labels:{str} name namespace
"""


class Field(NamedTuple):
    type: str
    optional: bool
    default: object


def _parse_field(text: str) -> tuple[str, Field]:
    declaration, has_default, default = text.partition("=")
    name, _, marked_type = declaration.partition(":")
    type_name = marked_type.removesuffix("?") or "str"
    value = json.loads(default) if has_default and type_name in ("int", "bool") else default
    return name, Field(type_name, marked_type.endswith("?"), value if has_default else None)


TYPES: Mapping[str, Mapping[str, Field]] = MappingProxyType(
    {
        name: MappingProxyType(dict(map(_parse_field, fields)))
        for name, *fields in map(str.split, re.split(r"\n(?=\S)", _TABLE.strip()))
    }
)
