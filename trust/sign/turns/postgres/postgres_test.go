//go:build unix

package postgres_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/a2agate/a2agate/conformance/wiretest"
	"github.com/a2agate/a2agate/internal/pgtest"
	"github.com/a2agate/a2agate/internal/pki"
	"github.com/a2agate/a2agate/trust/sign/turns"
	"github.com/a2agate/a2agate/trust/sign/turns/postgres"
	"github.com/a2agate/a2agate/trust/sign/turns/turnstest"
)

var now = time.Unix(1_800_000_000, 0)

func open(t *testing.T, url string) turns.Store {
	t.Helper()
	store, err := postgres.Open(t.Context(), url)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { store.Close() })
	return store
}

func create(t *testing.T, store turns.Store, at time.Time, id string) error {
	return store.Swap(t.Context(), at, turns.Change{ID: id, New: []byte("1"), Expires: at.Add(time.Hour), Admits: true})
}

func TestTheContractHoldsWhateverTheDatabasesDefaults(t *testing.T) {
	server := pgtest.Start(t)
	turnstest.Run(t, turnstest.Form{Durable: true, Shared: true, Create: func(t *testing.T) func() (turns.Store, error) {
		url := server.NewSchema() + "&default_transaction_isolation=serializable"
		return func() (turns.Store, error) { return postgres.Open(t.Context(), url) }
	}})
}

func TestReplicasThatStartAtOnceShareOneStore(t *testing.T) {
	server := pgtest.Start(t)
	for range 5 {
		url, names := server.NewSchema(), make([]string, 8)
		var replicas sync.WaitGroup
		for i := range names {
			replicas.Go(func() {
				store, err := postgres.Open(t.Context(), url)
				if err != nil {
					t.Error(err)
					return
				}
				names[i] = store.Name()
				store.Close()
			})
		}
		if replicas.Wait(); len(slices.Compact(names)) != 1 {
			t.Errorf("the replicas have the names %q", names)
		}
	}
}

func TestAServerThatCrashesTurnsWorkAwayAndLosesNoRecord(t *testing.T) {
	server := pgtest.Start(t)
	url := server.NewSchema() + "&synchronous_commit=off"
	store := open(t, url)
	if err := create(t, store, now, "a"); err != nil {
		t.Fatal(err)
	}
	server.Stop()
	_, getErr := store.Get(t.Context(), now, "a")
	_, openErr := postgres.Open(t.Context(), url)
	for _, err := range []error{getErr, create(t, store, now, "b"), openErr} {
		if err == nil || errors.Is(err, turns.ErrConflict) || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("with the server down, got %v", err)
		}
	}
	server.Restart()
	if again, other := create(t, store, now, "a"), create(t, store, now, "b"); !errors.Is(again, turns.ErrConflict) || other != nil {
		t.Errorf("with the server back, the old record gave %v, and a new one %v", again, other)
	}
}

func TestNoErrorShowsAPassword(t *testing.T) {
	url := pgtest.Start(t).NewSchema()
	with := func(password string) string { return strings.Replace(url, pgtest.Password, password, 1) }
	_, place, _ := strings.Cut(url, "@")
	address, _, _ := strings.Cut(place, "/")
	for _, bad := range []string{
		with("SECRET-wrong"), with("%SECRET"), with("a SECRET"), with("a@SECRET") + "&host=127.0.0.1",
		"postgres://" + address + "/SECRET@" + place, // a password with a slash, which reads as a port and a database
		url + "&password=SECRET-wrong", url + "&password=SECRET&connect_timeout=soon", "password='SECRET",
	} {
		if _, err := postgres.Open(t.Context(), bad); err == nil || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%s gave %v", bad, err)
		}
	}
}

func TestTablesThatArentThisStoresAreRefused(t *testing.T) {
	server := pgtest.Start(t)
	for change, says := range map[string]string{
		"UPDATE a2agate_store SET version = 99": "found 99",
		"DROP TABLE a2agate_turns":              "a2agate_turns",
		"DELETE FROM a2agate_store":             "a2agate_store",
	} {
		url := server.NewSchema()
		open(t, url)
		server.Exec(url, change)
		if _, err := postgres.Open(t.Context(), url); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("after %s, got %v", change, err)
		}
	}

	url := server.NewSchema()
	old := open(t, url)
	server.Exec(url, "DROP TABLE a2agate_store, a2agate_turns")
	renewed := open(t, url)
	_, getErr := old.Get(t.Context(), now, "a")
	if swapErr := create(t, old, now, "a"); renewed.Name() == old.Name() || getErr == nil || swapErr == nil {
		t.Errorf("a replica from before the tables were made anew got %v and %v", getErr, swapErr)
	}
}

func TestAReplicaNeedsNoRightToAlterTables(t *testing.T) {
	server := pgtest.Start(t)
	url := server.NewSchema()
	open(t, url)
	server.Exec(url, `CREATE USER replica PASSWORD '`+pgtest.Password+`'; GRANT USAGE ON SCHEMA schema1 TO replica;
		GRANT SELECT ON a2agate_store TO replica; GRANT SELECT, INSERT, UPDATE, DELETE ON a2agate_turns TO replica`)
	if err := create(t, open(t, strings.Replace(url, "//agent:", "//replica:", 1)), now, "a"); err != nil {
		t.Error(err)
	}
}

func TestExpiredRecordsGoFasterThanNewOnesCome(t *testing.T) {
	store := open(t, pgtest.Start(t).NewSchema())
	for i := range 30 {
		if err := create(t, store, now.Add(time.Duration(i/20)*time.Hour), fmt.Sprint(i)); err != nil {
			t.Fatal(err)
		}
	}
	for i := range 30 {
		if kept, err := store.Get(t.Context(), now, fmt.Sprint(i)); err != nil || (kept != nil) != (i >= 20) {
			t.Errorf("record %d holds %q, %v", i, kept, err)
		}
	}
}

func TestNoCallFailsForARestartThatIsOver(t *testing.T) {
	server := pgtest.Start(t)
	store := open(t, server.NewSchema()+"&pool_min_conns=4")
	for i := range 2 {
		var callers sync.WaitGroup
		for j := range 20 {
			callers.Go(func() {
				id := fmt.Sprint(i, "/", j)
				if _, err := store.Get(t.Context(), now, id); err != nil || create(t, store, now, id) != nil {
					t.Errorf("after %d restarts, a call failed (%v)", i, err)
				}
			})
		}
		if callers.Wait(); i == 0 {
			server.Restart()
		}
	}
}

func TestARowThatAnotherReplicaHoldsDelaysOnlyItsOwnSwap(t *testing.T) {
	url := pgtest.Start(t).NewSchema()
	store := open(t, url)
	other := pki.Must(pgx.Connect(t.Context(), url))
	defer other.Close(t.Context())
	pki.Must(other.Exec(t.Context(), `BEGIN; INSERT INTO a2agate_turns VALUES ('held', '1', 2000000000)`))
	held := make(chan error)
	go func() { held <- create(t, store, now, "held") }()
	for waiting := false; !waiting; {
		wiretest.Check(t, other.QueryRow(t.Context(), `SELECT EXISTS (SELECT FROM pg_locks WHERE NOT granted)`).Scan(&waiting))
	}
	wiretest.Check(t, create(t, store, now, "free"))
	pki.Must(other.Exec(t.Context(), `COMMIT`))
	if err := <-held; !errors.Is(err, turns.ErrConflict) {
		t.Errorf("the swap that lost the race gave %v", err)
	}
}

func BenchmarkKeyedSend(b *testing.B) {
	server := pgtest.Start(b)
	for _, records := range []int{0, 1_000_000} {
		b.Run(fmt.Sprint("records=", records), func(b *testing.B) {
			store := pki.Must(postgres.Open(b.Context(), server.NewSchema()))
			defer store.Close()
			turnstest.Benchmark(b, store, records)
		})
	}
}
