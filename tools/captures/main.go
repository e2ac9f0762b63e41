// Command captures records the MONITOR captures that internal/audit is tested
// with: each built-in lock and each library of the scoreboard, among other traffic.
//
//	go run ./tools/captures [-server PATH] [-root DIR] [-out DIR] [NAME...]
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"

	"github.com/lockrig/lockrig/internal/catalog"
	"github.com/lockrig/lockrig/internal/process"
)

// A subject makes clients of one lock.
type subject struct {
	name    string
	connect func(addr string) (client, error)
}

func main() {
	server := flag.String("server", "redis-server", "the server to start")
	root := flag.String("root", ".", "the checkout whose adapters are built")
	out := flag.String("out", "internal/audit/testdata", "where the captures go")
	flag.Parse()
	logging.Disable()
	all, err := subjects(*root)
	if err != nil {
		log.Fatal(err)
	}
	for _, s := range all {
		if flag.NArg() > 0 && !slices.Contains(flag.Args(), s.name) {
			continue
		}
		path := filepath.Join(*out, strings.ReplaceAll(s.name, "/", "-")+".txt")
		if err := record(*server, s, path); err != nil {
			log.Fatalf("%s: %v", s.name, err)
		}
		fmt.Println(path)
	}
}

func subjects(root string) (all []subject, err error) {
	for _, l := range catalog.All() {
		all = append(all, subject{l.Name, func(addr string) (client, error) { return newGoClient(l.Factory, addr) }})
	}
	list, err := os.ReadFile(filepath.Join(root, "adapter", "libraries.json"))
	if err != nil {
		return nil, err
	}
	var libraries []struct{ ID, Exec string }
	err = json.Unmarshal(list, &libraries)
	for _, l := range libraries {
		all = append(all, subject{l.ID, func(addr string) (client, error) { return newAdapterClient(root, l.Exec, addr) }})
	}
	return all, err
}

// record saves what redis-cli MONITOR prints while a lock is used.
func record(program string, s subject, path string) error {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	port, err := process.FreePort()
	if err != nil {
		return err
	}
	server, err := process.Start(exec.Command(program, "--bind", "127.0.0.1", "--port", port, "--save", "", "--dir", os.TempDir()))
	if err != nil {
		return err
	}
	defer server.Kill()
	addr := net.JoinHostPort("127.0.0.1", port)
	db := redis.NewClient(&redis.Options{Addr: addr})
	defer func() { _ = db.Close() }()
	if err := until(ctx, func() bool { return db.Ping(ctx).Err() == nil }); err != nil {
		return err
	}
	var clients [3]client
	for i := range clients {
		if clients[i], err = s.connect(addr); err != nil {
			return err
		}
		defer clients[i].close()
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	cli := exec.Command("redis-cli", "-h", "127.0.0.1", "-p", port, "monitor")
	cli.Stdout = file
	monitor, err := process.Start(cli)
	if err = errors.Join(err, file.Close()); err != nil {
		return err
	}
	defer monitor.Kill()
	printed := func(text string) error {
		return until(ctx, func() bool {
			saved, _ := os.ReadFile(path)
			return strings.Contains(string(saved), text)
		})
	}
	if err := printed("OK"); err != nil {
		return err
	}
	if err := play(ctx, db, clients[0], clients[1], clients[2]); err != nil {
		return err
	}
	return errors.Join(db.Echo(ctx, "the end").Err(), printed("the end"))
}

func until(ctx context.Context, done func() bool) error {
	for ctx.Err() == nil && !done() {
		time.Sleep(10 * time.Millisecond)
	}
	return ctx.Err()
}
