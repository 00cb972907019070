# The programs that the sandbox and the tests run. Pawl installs them once into the user's cache folder.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - etcd=3.4.16
  - kubernetes-server=1.34.3
  - kubernetes-client=1.34.3
  - temporalio-cli=1.7.0
  # For tests only.
  - moto=5.1.22
  - prometheus=2.34.0
  - kubernetes-helm=4.2.0
  - docker-compose=5.5.1
  - nodejs=24.16.0
  - postgresql=16.14
