# Both packages. packaging/build sets the variables, and runs nfpm in a folder where
# it has laid out that package's files.
name: ${PACKAGE}
description: ${SUMMARY}
version: ${VERSION}
version_schema: none
arch: ${ARCH}
platform: linux
section: admin
priority: optional
maintainer: The Krikri project
contents:
  - src: root/usr
    dst: /usr
  - src: config.yaml
    dst: /etc/krikri/${ROLE}.yaml
    type: config|noreplace
    expand: true
scripts:
  postinstall: postinstall
  preremove: preremove
  postremove: postremove
rpm:
  buildhost: krikri
