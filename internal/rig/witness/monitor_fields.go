package witness

import (
	"maps"
	"slices"
	"time"
)

// maxTimedFields bounds the memory of field deadlines on a busy server.
const maxTimedFields = 100_000

// fieldDeadlines works out which fields have expired. The server says only that
// some field of a hash has, so the deadlines are kept, on the server's own clock.
type fieldDeadlines struct {
	byKey map[dbKey]map[string]time.Time
	count int
	// due are the hashes that have lost a field which is not yet named.
	due []dbKey
}

func (d *fieldDeadlines) note(db int, f *Fields, now time.Time) {
	key := dbKey{db, f.Key}
	for _, name := range f.Names {
		if f.TTL == KeepsTTL {
			continue
		}
		d.drop(key, name)
		if f.TTL > 0 && d.count < maxTimedFields {
			if d.byKey[key] == nil {
				d.byKey[key] = map[string]time.Time{}
			}
			d.byKey[key][name] = now.Add(f.TTL)
			d.count++
		}
	}
}

func (d *fieldDeadlines) drop(key dbKey, name string) {
	if _, known := d.byKey[key][name]; known {
		delete(d.byKey[key], name)
		d.count--
	}
}

// forget says that a whole hash is gone.
func (d *fieldDeadlines) forget(key dbKey) {
	d.count -= len(d.byKey[key])
	delete(d.byKey, key)
}

// lostOne notes the event, and reports whether it may be about a known field.
func (d *fieldDeadlines) lostOne(key dbKey) bool {
	if len(d.byKey[key]) > 0 && !slices.Contains(d.due, key) {
		d.due = append(d.due, key)
	}
	return len(d.byKey[key]) > 0
}

// expire reports the fields of the hashes that are due, whose deadlines are over by now.
func (d *fieldDeadlines) expire(now time.Time, observe func(Observation)) {
	d.due = slices.DeleteFunc(d.due, func(key dbKey) bool {
		expired := &Fields{Key: key.name, Effect: Expired}
		for _, name := range slices.Sorted(maps.Keys(d.byKey[key])) {
			// The server counts in whole milliseconds.
			if d.byKey[key][name].UnixMilli() <= now.UnixMilli() {
				expired.Names = append(expired.Names, name)
				d.drop(key, name)
			}
		}
		if expired.Names != nil {
			observe(Observation{DB: key.db, Fields: expired})
		}
		return expired.Names != nil || len(d.byKey[key]) == 0
	})
}
