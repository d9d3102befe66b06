package store

import (
	"encoding/json"
	"errors"

	"github.com/furrow-ci/furrow/internal/pull"
	"github.com/furrow-ci/furrow/lockstore"
)

// lastPlan is a laptop's last plan of one project. It is a file, since no item would hold a large plan whole.
type lastPlan struct {
	Format int `json:"format"`
	Row    row `json:"row"`
	// Outcome is that of format 1, whose digest of the inputs cannot be compared with today's.
	Outcome outcome1 `json:"outcome,omitzero"`
}

// EncodeLastPlan takes a row that is masked already.
func EncodeLastPlan(last pull.Row) ([]byte, error) {
	last.Plan = nil
	return json.Marshal(lastPlan{Format: lockstore.RecordFormat, Row: row2(last)})
}

// DecodeLastPlan reads a file of any format up to today's.
func DecodeLastPlan(data []byte) (pull.Row, error) {
	var stored lastPlan
	if err := json.Unmarshal(data, &stored); err != nil {
		return pull.Row{}, err
	}
	switch stored.Format {
	case 1:
		return stored.Outcome.row(), nil
	case lockstore.RecordFormat:
		return stored.Row.open(), nil
	}
	return pull.Row{}, errors.New("a newer furrow wrote it")
}
