# shellcheck shell=bash
# The control plane that the kubernetes driver is tested against. The packages hold a kubelet too, which nothing runs.
if [ ! -x "$GALLEY_CI_CACHE/kubernetes/bin/kube-apiserver" ] || [ ! -x "$GALLEY_CI_CACHE/kubernetes/bin/etcd" ]; then
	rm -rf "$GALLEY_CI_CACHE/kubernetes"
	micromamba create -y -q -p "$GALLEY_CI_CACHE/kubernetes" -c conda-forge kubernetes-server=1.34.3 etcd=3.4.16
fi
export GALLEY_TEST_KUBERNETES=$GALLEY_CI_CACHE/kubernetes/bin
