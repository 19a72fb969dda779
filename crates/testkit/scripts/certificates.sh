#!/bin/sh
# Writes the tests' certificates and stores into the current folder, with the tools that users use.
set -eu
export LC_ALL=C.UTF-8

# certificate NAME SUBJECT ISSUER DAYS EXTENSION [ALGORITHM]
certificate() {
    openssl req -new -newkey "${6:-ec:curve.pem}" -nodes -keyout "$1.key" -subj "/CN=$2" -out "$1.csr"
    echo "$5" > "$1.ext"
    if [ "$3" = "$1" ]; then issuer="-signkey $1.key"; else issuer="-CA $3.crt -CAkey $3.key"; fi
    openssl x509 -req -in "$1.csr" $issuer -days "$4" -extfile "$1.ext" -out "$1.crt"
}

# store NAME FILE [OPTION...]
store() {
    name=$1 file=$2
    shift 2
    openssl pkcs12 -export -name "$name" -in "$name.crt" -inkey "$name.key" -out "$file" \
        -passout pass:store-secret "$@"
}

keytool() {
    command keytool -J-XX:TieredStopAtLevel=1 -J-XX:+UseSerialGC -noprompt "$@"
}

openssl ecparam -name prime256v1 -out curve.pem
authority=basicConstraints=critical,CA:TRUE
localhost=subjectAltName=DNS:localhost,IP:127.0.0.1
certificate ca "Test root" ca 30 $authority
certificate other-ca "Another root" other-ca 30 $authority
certificate intermediate "Test intermediate" ca 30 $authority

certificate server localhost ca 30 $localhost
certificate other-server localhost other-ca 30 $localhost
certificate other-name localhost ca 30 subjectAltName=DNS:elsewhere.invalid
certificate cn-only localhost ca 30 ""
certificate expired localhost ca 0 $localhost
for name in server other-name cn-only expired; do store $name $name.p12; done

# Servers trust only the root, so this client must send the intermediate too.
certificate client client intermediate 30 extendedKeyUsage=clientAuth rsa:2048
certificate stranger stranger other-ca 30 extendedKeyUsage=clientAuth
store stranger stranger.p12
store client client.p12 -certfile intermediate.crt
store client client-rc2.p12 -certfile intermediate.crt -legacy
cat client.crt intermediate.crt > client-chain.pem
openssl pkcs8 -topk8 -in client.key -out client-encrypted.key -passout pass:key-secret
openssl rsa -traditional -aes128 -in client.key -out client-pkcs1.key -passout pass:key-secret
cat client.key client-chain.pem > client.pem
cat client-encrypted.key client-chain.pem > client-encrypted.pem
cat client-chain.pem client-pkcs1.key > client-pkcs1.pem
openssl pkcs12 -in client.p12 -passin pass:store-secret -nodes -out client-bags.pem
openssl pkcs12 -export -nokeys -in ca.crt -out trust-openssl.p12 -passout pass:store-secret

from_client="-importkeystore -srckeystore client.p12 -srcstorepass store-secret -srcalias client"
keytool $from_client -destkeystore client.jks -deststoretype JKS \
    -deststorepass store-secret -destkeypass key-secret
keytool $from_client -destkeystore client-kanji.jks -deststoretype JKS \
    -deststorepass 合言葉は秘密です -destkeypass 合言葉は秘密です
keytool $from_client -destkeystore client-keytool.p12 -deststoretype PKCS12 -deststorepass store-secret
keytool -importcert -file ca.crt -keystore trust.jks -storetype JKS -storepass store-secret
keytool -importcert -file ca.crt -keystore trust.p12 -storetype PKCS12 -storepass store-secret
