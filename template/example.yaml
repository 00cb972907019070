apiVersion: example.com/v1
kind: Site
metadata: { name: shop }
spec: { image: nginx, replicas: 2 }
