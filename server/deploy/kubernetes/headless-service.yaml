# The name resolves to every ready replica, for clients that balance by themselves, as `cubes` does.
apiVersion: v1
kind: Service
metadata:
  name: cubes-headless
spec:
  clusterIP: None
  selector:
    app.kubernetes.io/name: cubes
  ports:
    - name: grpc
      port: 50051
      targetPort: grpc
      appProtocol: grpc
