package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/pflag"

	"github.com/eventbus/eventbus/internal/keyring"
	"github.com/eventbus/eventbus/internal/store"
)

// These are the flags that serve, check and restore share.

const keyFileFlag = "encryption-key-file"

// addDataDirFlag adds the flag of the key file too, since whatever opens a store needs its keys.
func addDataDirFlag(f *pflag.FlagSet, s *store.Config) {
	f.StringVar(&s.DataDir, "data-dir", "./eventbus-data", "the `directory` of the embedded store")
	f.String(keyFileFlag, "", "a `file` of keys, one a line, for the stored secrets; the first encrypts them")
}

// readKeys reads the key file, once, so that it may be a pipe.
func readKeys(flags *pflag.FlagSet, s *store.Config) (err error) {
	f := flags.Lookup(keyFileFlag)
	switch {
	case !f.Changed:
		return nil
	case f.Value.String() == "":
		// That is what a shell makes of a variable that is not set, and going on would store secrets in clear.
		return misuse("--%s is empty: give the name of a file, or leave the flag out", keyFileFlag)
	}
	if s.Keys, err = keyring.Read(f.Value.String()); err != nil {
		return fmt.Errorf("%s: %w", spelling(flags, keyFileFlag), err)
	}
	return nil
}

// addBudgetFlags is told what holds without --max-store.
func addBudgetFlags(f *pflag.FlagSet, s *store.Config, unset string) {
	f.Var((*size)(&s.MaxBytes), "max-store", "the most to store in all, such as 10GiB; by default "+unset)
	f.Var((*size)(&s.MaxBacklogBytes), "max-backlog", "the part of that for deliveries that wait")
	f.Var((*size)(&s.MaxDeadLetterBytes), "max-deadletters", "the part of that for dead letters")
}

func addNATSFlags(f *pflag.FlagSet, s *store.Config) {
	f.StringVar(&s.URL, "nats-url", "", "the `URLs` of an external NATS server or cluster, in place of --data-dir")
	f.StringVar(&s.CredentialsFile, "nats-creds", "", "a NATS credentials `file`")
	f.StringVar(&s.CAFile, "nats-ca", "", "a PEM `file` of authorities to trust for NATS")
	f.StringVar(&s.CertFile, "nats-cert", "", "a client certificate `file` to show to NATS")
	f.StringVar(&s.KeyFile, "nats-key", "", "the key `file` of --nats-cert")
}

func addReplicasFlag(f *pflag.FlagSet, s *store.Config) {
	f.Var((*count)(&s.Replicas), "replicas", "the copies that the NATS cluster keeps")
}

// prepareStore reads the keys of a store that is to be written, and refuses any flag that would be ignored.
func prepareStore(flags *pflag.FlagSet, s *store.Config) error {
	errs := []error{readKeys(flags, s), checkClash(flags, "data-dir", "nats-url", "with an external server the bus stores nothing itself")}
	errs = append(errs, checkNeeds(flags, [][2]string{
		{"nats-creds", "nats-url"}, {"nats-ca", "nats-url"}, {"nats-cert", "nats-url"}, {"nats-cert", "nats-key"}, {"nats-key", "nats-cert"},
	})...)
	if s.Replicas > 1 && s.URL == "" {
		errs = append(errs, misuse("%s needs --nats-url: the embedded store keeps one copy", spelling(flags, "replicas")))
	}
	if s.MaxBytes > 0 && s.MaxBacklogBytes >= s.MaxBytes-s.MaxDeadLetterBytes {
		errs = append(errs, misuse("--max-backlog and --max-deadletters are parts of %s, and leave none of it for events", spelling(flags, "max-store")))
	}
	if s.URL != "" {
		s.DataDir = ""
	}
	return errors.Join(errs...)
}
