# A default StorageClass for an EKS cluster that has none. Without one, the daemon's claim waits for ever.
#
#   eksctl create addon --cluster prod --name aws-ebs-csi-driver --auto-apply-pod-identity-associations
#   kubectl apply -f deploy/setup/eks-storage-class.yaml
#
# With Auto Mode, leave out the add-on, and change the provisioner to ebs.csi.eks.amazonaws.com.
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: gp3
  annotations:
    storageclass.kubernetes.io/is-default-class: "true"
provisioner: ebs.csi.aws.com
volumeBindingMode: WaitForFirstConsumer
allowVolumeExpansion: true
parameters:
  type: gp3
  encrypted: "true"
