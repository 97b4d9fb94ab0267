// Franz drives a broker and a schema registry with franz-go, and prints what it finds.
//
// Usage: franz BROKERS REGISTRY
//
// The topic "greetings" must hold one record in the registry's framing.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"
)

const (
	person   = `{"type":"record","name":"Person","fields":[{"name":"name","type":"string"}]}`
	withTown = `{"type":"record","name":"Person","fields":[{"name":"name","type":"string"},{"name":"town","type":"string"}]}`
)

type peer struct {
	ctx     context.Context
	brokers string
}

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: franz BROKERS REGISTRY")
	}
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	p := peer{ctx, os.Args[1]}
	p.produce()
	p.copyInTransactions()
	p.administer()
	p.useRegistry(os.Args[2])
}

// produce writes a word with each compression, to a topic that its first use creates.
func (p peer) produce() {
	for word, codec := range map[string]kgo.CompressionCodec{
		"none":   kgo.NoCompression(),
		"gzip":   kgo.GzipCompression(),
		"snappy": kgo.SnappyCompression(),
		"lz4":    kgo.Lz4Compression(),
		"zstd":   kgo.ZstdCompression(),
	} {
		client := must(kgo.NewClient(p.options(kgo.ProducerBatchCompression(codec))...))
		// A batch is compressed only if that makes it smaller.
		record := &kgo.Record{Topic: "words", Key: []byte(word), Value: []byte(strings.Repeat(word, 100))}
		check(client.ProduceSync(p.ctx, record).FirstErr())
		client.Close()
	}
}

// copyInTransactions reads the words in a group and copies their keys: once in a transaction that it aborts, and
// again in one that it commits.
func (p peer) copyInTransactions() {
	session := must(kgo.NewGroupTransactSession(p.options(
		kgo.ConsumerGroup("copiers"),
		kgo.ConsumeTopics("words"),
		kgo.TransactionalID("copier"),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
	)...))
	defer session.Close()
	for _, end := range []kgo.TransactionEndTry{kgo.TryAbort, kgo.TryCommit} {
		check(session.Begin())
		var words []string
		for len(words) < 5 {
			fetches := session.PollFetches(p.ctx)
			check(fetches.Err())
			for _, record := range fetches.Records() {
				words = append(words, string(record.Key))
			}
		}
		slices.Sort(words)
		for _, word := range words {
			check(session.ProduceSync(p.ctx, &kgo.Record{Topic: "copies", Value: []byte(word)}).FirstErr())
		}
		fmt.Println("committed:", must(session.End(p.ctx, end)))
	}
}

func (p peer) administer() {
	admin := must(kadm.NewOptClient(p.options()...))
	defer admin.Close()
	must(admin.CreateTopic(p.ctx, 3, 1, nil, "people"))
	fmt.Println("topics:", must(admin.ListTopics(p.ctx)).Names())
	lags := must(admin.Lag(p.ctx, "copiers"))
	check(lags.Error())
	lag, _ := lags["copiers"].Lag.Lookup("words", 0)
	fmt.Println("offset:", lag.Commit.At, "lag:", lag.Lag)
}

// useRegistry writes a record under a schema that it registers, and finds the schema of a record that it reads.
func (p peer) useRegistry(url string) {
	registry := must(sr.NewClient(sr.URLs(url)))
	registered := must(registry.CreateSchema(p.ctx, "people-value", sr.Schema{Schema: person}))
	fmt.Println("subjects:", must(registry.Subjects(p.ctx)), "version:", registered.Version)

	verdict := must(registry.CheckCompatibility(p.ctx, "people-value", -1, sr.Schema{Schema: withTown}))
	_, err := registry.CreateSchema(p.ctx, "people-value", sr.Schema{Schema: withTown})
	var refusal *sr.ResponseError
	if !errors.As(err, &refusal) {
		log.Fatalf("an incompatible schema got %v", err)
	}
	fmt.Println("compatible:", verdict.Is, "status:", refusal.StatusCode)

	client := must(kgo.NewClient(p.options(kgo.ConsumeTopics("greetings"))...))
	defer client.Close()
	var header sr.ConfluentHeader
	// Avro writes a string after its length, doubled.
	value := append(must(header.AppendEncode(nil, registered.ID, nil)), "\x06Ada"...)
	check(client.ProduceSync(p.ctx, &kgo.Record{Topic: "people", Value: value}).FirstErr())

	fetches := client.PollRecords(p.ctx, 1)
	check(fetches.Err())
	id, body, err := header.DecodeID(fetches.Records()[0].Value)
	check(err)
	schema := must(registry.SchemaByID(p.ctx, id))
	fmt.Printf("greeting: %s %s %q\n", schema.Type, schema.Schema, body)
}

func (p peer) options(more ...kgo.Opt) []kgo.Opt {
	logger := kgo.BasicLogger(os.Stderr, kgo.LogLevelWarn, nil)
	return append(more, kgo.SeedBrokers(p.brokers), kgo.AllowAutoTopicCreation(), kgo.WithLogger(logger))
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}
