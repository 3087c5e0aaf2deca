# shellcheck shell=bash disable=SC2154 # tools/cluster sets state and version
# SPDX-License-Identifier: GPL-2.0-or-later
# The certificates, tokens and kubeconfigs of tools/cluster.

new_key() {
        openssl ecparam -name prime256v1 -genkey -noout -out "$state/$1.key"
}

# certify NAME SUBJECT DAYS EXTENSION...: leaves NAME.key and NAME.crt in the state directory.
certify() {
        new_key "$1"
        openssl req -new -key "$state/$1.key" -subj "$2" |
                quietly openssl x509 -req -CA "$state/ca.crt" -CAkey "$state/ca.key" -days "$3" \
                        -set_serial "0x$(openssl rand -hex 8)" -extfile <(printf '%s\n' "${@:4}") -out "$state/$1.crt"
}

# kubeadm_phase CONFIG PHASE...
kubeadm_phase() {
        quietly kubeadm init phase "${@:2}" --config "$state/$1.yaml"
}

# kubeadm wants an advertised address that is not loopback. Nothing connects to it.
make_credentials() {
        local node name
        cat >"$state/kubeadm.yaml" <<END
apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
localAPIEndpoint: {advertiseAddress: 192.0.2.1, bindPort: $(<"$state/api.port")}
nodeRegistration: {name: control-plane, criSocket: "unix:///run/containerd/containerd.sock"}
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: v$version
controlPlaneEndpoint: $(address api)
encryptionAlgorithm: ECDSA-P256
imageRepository: localhost
networking: {serviceSubnet: 10.96.0.0/16, podSubnet: 10.244.0.0/16}
END
        # Nodes must not be told of this directory.
        cat "$state/kubeadm.yaml" - >"$state/local.yaml" <<<"certificatesDir: '$state'"
        for name in ca apiserver apiserver-kubelet-client; do
                kubeadm_phase local certs "$name"
        done
        kubeadm_phase local kubeconfig super-admin --kubeconfig-dir "$state"
        new_key service-accounts
        {
                echo "$(openssl rand -hex 16),admin,admin,system:masters"
                for node in node{1..9}; do
                        echo "$(openssl rand -hex 16),system:node:$node,$node,system:nodes"
                done
        } >"$state/tokens.csv"
}

# What "kubeadm join" reads from the cluster, and the rights that it needs.
invite_nodes() {
        kubeadm_phase kubeadm upload-config all --kubeconfig "$state/super-admin.conf"
        kubeadm_phase kubeadm bootstrap-token --kubeconfig "$state/super-admin.conf"
        # The API server's certificate for nodes is in this group.
        quietly kubectl create clusterrolebinding kubeadm:cluster-admins --clusterrole cluster-admin \
                --group kubeadm:cluster-admins
}

# print_kubeconfig PORT_NAME USER_FIELD...
print_kubeconfig() {
        cat <<END
apiVersion: v1
kind: Config
current-context: test
contexts:
- name: test
  context: {cluster: test, user: test}
clusters:
- name: test
  cluster:
    server: https://$(address "$1")
    certificate-authority-data: $(base64 -w0 "$state/ca.crt")
users:
- name: test
  user:
END
        printf '    %s\n' "${@:2}"
}

token_of() {
        grep -F ",$1," "$state/tokens.csv" | cut -d, -f1
}

# kubeconfig NODE PROOF
kubeconfig() {
        local token days=365 name=node-$1
        case $2 in
        token)
                token=$(token_of "system:node:$1") || die "$1 has no token. Only node1 to node9 do."
                print_kubeconfig api "token: \"$token\""
                ;;
        certificate | expired-certificate)
                # A certificate that ends now is not yet expired for a guest whose clock is a second behind.
                [[ $2 == certificate ]] || days=-1
                certify "$name" "/O=system:nodes/CN=system:node:$1" "$days" extendedKeyUsage=clientAuth
                print_kubeconfig api "client-certificate-data: $(base64 -w0 "$state/$name.crt")" \
                        "client-key-data: $(base64 -w0 "$state/$name.key")"
                ;;
        *) die "the proof must be certificate, expired-certificate or token" ;;
        esac
}
