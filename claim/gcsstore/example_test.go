package gcsstore_test

import (
	"context"
	"fmt"
	"log"

	"cloud.google.com/go/storage"

	"github.com/capq-go/capq/claim/gcsstore"
)

func ExampleNew() {
	ctx := context.Background()
	client, err := storage.NewClient(ctx)
	if err != nil {
		log.Fatal(err)
	}
	store := gcsstore.New(client.Bucket("my-bucket"), "claims")
	for name, err := range store.Names(ctx) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(name)
	}
}
