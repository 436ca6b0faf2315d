package link

import (
	"bytes"
	"encoding/json"
	"reflect"
	"testing"
)

func FuzzJoinToken(f *testing.F) {
	f.Add(JoinToken{Addresses: []string{"a:1", "[::1]:2"}, CA: "c", Secret: "ost_s"}.String())
	f.Fuzz(func(t *testing.T, text string) {
		if token, err := ParseJoinToken(text); err == nil {
			if back, err := ParseJoinToken(token.String()); len(token.Addresses) == 0 || !reflect.DeepEqual(back, token) {
				t.Errorf("%+v is read back as %+v: %v", token, back, err)
			}
		}
	})
}

// What the server makes of an agent's messages is fuzzed in test/model.
func FuzzFromServer(f *testing.F) {
	f.Add([]byte(`{"welcome": {"version": 1, "heartbeat": 5}, "read": {"id": 1, "run": "r", "offset": -1}}`))
	f.Add([]byte(`{"orders": {"stamp": {"term": 1}, "settings": {"ports": {"first": 1}}, "ack": [{"run": "a"}], "stop": [{"run": "b"}],
		"start": [{"run": "c", "launch": {"command": ["x"]}, "origin": {}}], "post": [{"run": "d"}], "calls": [{"verb": "start"}], "cluster": {}}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		var message, back FromServer
		if json.Unmarshal(data, &message) != nil {
			return
		}
		first, err := json.Marshal(message)
		if err == nil {
			err = json.Unmarshal(first, &back)
		}
		if second, _ := json.Marshal(back); err != nil || !bytes.Equal(first, second) {
			t.Errorf("%s is read back as %s: %v", first, second, err)
		}
	})
}
