# Pass it with KEELET_ARGS="--config=FILE" in /etc/default/keelet.
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
systemReserved:
  memory: 300Mi
evictionHard:
  memory.available: 100Mi
