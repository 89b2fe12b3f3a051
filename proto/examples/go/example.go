// Calls the unary RPCs of CubeService from Go. With protoc, protoc-gen-go and protoc-gen-go-grpc
// installed:
//
//	go generate && go mod tidy
//	go run . [ADDRESS]
package main

//go:generate protoc -I ../.. --go_out=module=cubes:. --go-grpc_out=module=cubes:. cubes/v1/cubes.proto

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/status"

	pb "cubes/v1"
)

// Every RPC is idempotent, so retries are safe.
const serviceConfig = `{
  "methodConfig": [{
    "name": [{"service": "cubes.v1.CubeService"}],
    "retryPolicy": {
      "maxAttempts": 5,
      "initialBackoff": "0.05s",
      "maxBackoff": "1s",
      "backoffMultiplier": 2,
      "retryableStatusCodes": ["UNAVAILABLE", "RESOURCE_EXHAUSTED"]
    }
  }]
}`

var faces = []string{"front", "back", "left", "right", "top", "bottom"}

var cases = [][][6]uint32{
	{{1, 2, 3, 4, 5, 6}, {1, 7, 8, 9, 10, 11}},
	{{1, 1, 1, 1, 1, 1}, {2, 2, 2, 2, 2, 2}, {1, 1, 1, 1, 1, 1}},
	{{0, 0, 5, 9, 0, 0}, {7, 7, 7, 7, 9, 8}},
}

func newRequest(cubes [][6]uint32) *pb.BuildTowerRequest {
	request := &pb.BuildTowerRequest{}
	for i := range cubes {
		colors := &cubes[i]
		request.Cubes = append(request.Cubes, &pb.Cube{
			Front: &colors[0], Back: &colors[1],
			Left: &colors[2], Right: &colors[3],
			Top: &colors[4], Bottom: &colors[5],
		})
	}
	return request
}

func printTower(caseNumber int, tower *pb.BuildTowerResponse) {
	fmt.Printf("Case #%d\n%d\n", caseNumber, len(tower.Layers))
	for _, layer := range tower.Layers {
		fmt.Println(layer.CubeNumber, faces[layer.TopFace-1])
	}
	fmt.Println()
}

func main() {
	address := "127.0.0.1:50051"
	if len(os.Args) > 1 {
		address = os.Args[1]
	}
	// This also builds with old versions of grpc-go. From 1.63 on, use grpc.NewClient and
	// grpc.WithTransportCredentials(insecure.NewCredentials()).
	connection, err := grpc.Dial(address, grpc.WithInsecure(), grpc.WithDefaultServiceConfig(serviceConfig))
	if err != nil {
		log.Fatal(err)
	}
	defer connection.Close()
	client := pb.NewCubeServiceClient(connection)
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()

	// One case.
	tower, err := client.BuildTower(ctx, newRequest(cases[0]))
	if err != nil {
		log.Fatal(err)
	}
	printTower(1, tower)

	// Many cases, up to 80,000 cubes in total. Responses[i] answers Requests[i].
	batch := &pb.BatchBuildTowersRequest{}
	for _, cubes := range cases[1:] {
		batch.Requests = append(batch.Requests, newRequest(cubes))
	}
	towers, err := client.BatchBuildTowers(ctx, batch)
	if err != nil {
		log.Fatal(err)
	}
	for i, tower := range towers.Responses {
		printTower(i+2, tower)
	}

	// An error.
	color := uint32(1)
	_, err = client.BuildTower(ctx, &pb.BuildTowerRequest{Cubes: []*pb.Cube{{Front: &color, Back: &color}}})
	fmt.Printf("A cube with two faces gets %s: %s\n", status.Code(err), status.Convert(err).Message())
}
