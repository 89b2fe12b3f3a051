apiVersion: v1
kind: Service
metadata:
  name: cubes
spec:
  selector:
    app.kubernetes.io/name: cubes
  ports:
    - name: grpc
      port: 50051
      targetPort: grpc
      appProtocol: grpc
