// Bank is a correct service in several shapes, which SHAPE picks. With arguments it makes one call and ends.
package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"

	_ "github.com/go-sql-driver/mysql"
	_ "github.com/lib/pq"
	"github.com/redis/go-redis/v9"
)

var (
	ctx   = context.Background()
	locks = redis.NewClient(&redis.Options{Addr: os.Getenv("REDIS")})
	db    *sql.DB

	errBusy, errFunds = errors.New("busy"), errors.New("insufficient funds")
)

func is(shape string) bool { return strings.Contains(os.Getenv("SHAPE"), shape) }

func locked(key string, work func() error) error {
	token := rand.Text()
	for giveUp := time.Now().Add(300 * time.Millisecond); ; time.Sleep(10 * time.Millisecond) {
		granted, err := locks.SetNX(ctx, key, token, 30*time.Second).Result()
		if err != nil {
			return err
		} else if granted {
			break
		} else if !is("waits") || time.Now().After(giveUp) {
			return errBusy
		}
	}
	defer locks.Eval(ctx, `if redis.call("GET", KEYS[1]) == ARGV[1] then return redis.call("DEL", KEYS[1]) end return 0`,
		[]string{key}, token)
	return work()
}

// inDialect numbers the placeholders for PostgreSQL.
func inDialect(query string) string {
	for i := 1; os.Getenv("DRIVER") == "postgres" && strings.Contains(query, "?"); i++ {
		query = strings.Replace(query, "?", "$"+strconv.Itoa(i), 1)
	}
	return query
}

func balance(id string) (n int, err error) {
	if db == nil {
		return locks.Get(ctx, "balance:"+id).Int()
	}
	err = db.QueryRow(inDialect("SELECT n FROM stock WHERE item = ?"), id).Scan(&n)
	return n, err
}

func setBalance(query, id string, n int) error {
	if db == nil {
		return locks.Set(ctx, "balance:"+id, n, 0).Err()
	}
	_, err := db.Exec(inDialect(query), n, id)
	return err
}

func add(id string, amount int) error {
	if is("row-lock") {
		return addUnderRowLock(id, amount)
	}
	return locked("lock:"+id, func() error {
		n, err := balance(id)
		if err != nil || n+amount < 0 {
			return cmp.Or(err, errFunds)
		}
		if is("slow") {
			time.Sleep(500 * time.Millisecond)
		}
		if is("decrements") {
			return locks.IncrBy(ctx, "balance:"+id, int64(amount)).Err()
		}
		return setBalance("UPDATE stock SET n = ? WHERE item = ?", id, n+amount)
	})
}

// addUnderRowLock needs no Redis.
func addUnderRowLock(id string, amount int) error {
	tx, err := db.Begin()
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	var n int
	if err := tx.QueryRow(inDialect("SELECT n FROM stock WHERE item = ? FOR UPDATE"), id).Scan(&n); err != nil || n+amount < 0 {
		return cmp.Or(err, errFunds)
	}
	if _, err := tx.Exec(inDialect("UPDATE stock SET n = ? WHERE item = ?"), n+amount, id); err != nil {
		return err
	}
	return tx.Commit()
}

func do(call, id, amountText string) (answer map[string]any, err error) {
	amount, _ := strconv.Atoi(amountText)
	switch answer = map[string]any{"receipt": rand.Text(), "at": time.Now()}; call {
	case "open":
		err = setBalance("INSERT INTO stock (n, item) VALUES (?, ?)", id, amount)
	case "add":
		err = add(id, amount)
	default:
		answer["balance"], err = balance(id)
	}
	return answer, err
}

func serve(w http.ResponseWriter, r *http.Request) {
	switch answer, err := do(r.URL.Path[1:], r.FormValue("id"), r.FormValue("amount")); {
	case errors.Is(err, errBusy):
		http.Error(w, err.Error(), http.StatusTooManyRequests)
	case errors.Is(err, errFunds):
		http.Error(w, err.Error(), http.StatusConflict)
	case err != nil:
		http.Error(w, err.Error(), http.StatusInternalServerError)
	default:
		_ = json.NewEncoder(w).Encode(answer)
	}
}

func main() {
	if driver := os.Getenv("DRIVER"); driver != "" {
		var err error
		if db, err = sql.Open(driver, os.Getenv("DSN")); err != nil {
			log.Fatal(err)
		}
	}
	if len(os.Args) > 1 {
		answer, err := do(os.Args[1], os.Getenv("LOCKRIG_ITEM"), os.Args[2])
		if errors.Is(err, errFunds) {
			os.Exit(2)
		} else if err != nil {
			log.Fatal(err)
		}
		text, _ := json.Marshal(answer)
		fmt.Println(string(text))
		return
	}
	if is("pings") {
		go func() {
			for range time.Tick(50 * time.Millisecond) {
				_, _ = db.Ping(), locks.Ping(ctx)
			}
		}()
	}
	log.Fatal(http.ListenAndServe("127.0.0.1:"+os.Getenv("PORT"), http.HandlerFunc(serve)))
}
