package cli

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/terminal"
	"github.com/eventbus/eventbus/internal/textfile"
	"github.com/eventbus/eventbus/internal/webhook"
)

// maxSecretFile is far more than any secret takes, so a larger file is the wrong one.
const maxSecretFile = 64 << 10

// secretFlags are the two ways to give a command a secret.
type secretFlags struct {
	text, file string
}

func (f *secretFlags) add(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.file, "secret-file", "", "a `file` that holds the secret, or - for standard input")
	cmd.Flags().StringVar(&f.text, "secret", "", "the `secret` itself, which the shell's history and the list of processes may show")
}

// readSecret returns the secret that the flags give, or "" if neither is given. A flag that is given and empty is an
// error, because that is how a variable of the shell that is not set leaves it.
func (p *program) readSecret(cmd *cobra.Command, f secretFlags) (string, error) {
	hasText, hasFile := cmd.Flags().Changed("secret"), cmd.Flags().Changed("secret-file")
	switch {
	case hasText && hasFile:
		return "", misuse("--secret and --secret-file both give the secret; leave one out")
	case hasText && f.text == "" || hasFile && f.file == "":
		return "", misuse("--secret or --secret-file is empty; is a variable of the shell not set?")
	case hasText:
		return cleanSecret("--secret", f.text)
	case !hasFile:
		return "", nil
	}
	content, err := p.readSecretFile(cmd.Context(), f.file)
	if err != nil {
		return "", err
	}
	return cleanSecret(displayName(f.file), content)
}

func (p *program) readSecretFile(ctx context.Context, file string) (string, error) {
	if file == "-" && terminal.IsTerminal(p.Stdin) {
		p.note("paste the secret and press Enter; it is not shown")
		return terminal.ReadHidden(ctx, p.Stdin)
	}
	content, err := p.readAll(ctx, file, maxSecretFile)
	if errors.Is(err, errTooLarge) {
		err = fmt.Errorf("%s is too large for a secret; give a file that holds only the secret", displayName(file))
	}
	return content, err
}

// cleanSecret drops what editors and shells put around a secret. Its errors never repeat the content.
func cleanSecret(origin, content string) (string, error) {
	text, err := textfile.DecodeDocument(content)
	secret := strings.TrimSpace(text)
	switch {
	case err != nil || !utf8.ValidString(secret) || strings.ContainsRune(secret, utf8.RuneError):
		return "", fmt.Errorf("%s is neither UTF-8 nor UTF-16 text; save it as UTF-8", origin)
	case secret == "":
		return "", fmt.Errorf("%s is empty; put the secret in it", origin)
	case strings.ContainsAny(secret, "\r\n"):
		return "", fmt.Errorf("%s has more than one line; it must hold only the secret", origin)
	case strings.ContainsFunc(secret, func(r rune) bool { return unicode.In(r, unicode.Cc, unicode.Cf) }):
		return "", fmt.Errorf("%s holds a control character or an invisible one; copy the secret again", origin)
	case secret == webhook.Mask:
		return "", fmt.Errorf("%s holds only the mask that stands for a secret; give the secret itself", origin)
	}
	return secret, nil
}

// takesSecrets reports whether a source verifies webhooks. One of an unknown kind is left for the bus to refuse.
func takesSecrets(s resource.SourceSettings) bool {
	if s.Kind == resource.SourceGeneric {
		return s.Verify.Scheme != "none"
	}
	return s.Kind == resource.SourceGitHub || s.Kind == resource.SourceGitLab || secretsOfSenders[s.Kind] != ""
}

// secretsOfSenders says where to find the secret, for the kinds whose senders choose it.
var secretsOfSenders = map[resource.SourceKind]string{
	resource.SourceStripe:           "Stripe chooses the secret: the endpoint's signing secret, which begins with whsec_",
	resource.SourceShopify:          "Shopify chooses the secret: the app's client secret, or the key that a shop's admin shows under its webhooks",
	resource.SourceSlack:            "Slack chooses the secret: the app's signing secret",
	resource.SourceStandardWebhooks: "the sender chooses the secret: the endpoint's signing secret, which begins with whsec_",
}

// secretFor makes up a secret, or says where to find it. Some senders show theirs only once they have the URL.
func secretFor(s resource.SourceSettings, url string) (string, error) {
	if advice := secretsOfSenders[s.Kind]; advice != "" {
		return "", withHint(errors.New(advice), "give it with --secret-file FILE, or paste it after --secret-file -; the URL for the sender is %s", url)
	}
	// This has 260 random bits, in letters and digits that any sender's form takes.
	secret := strings.ToLower(rand.Text() + rand.Text())
	if s.Verify.Scheme == "basic" {
		return "eventbus:" + secret, nil
	}
	return secret, nil
}

func (p *program) noteSecretShownOnce() {
	p.notes.Line("%s", terminal.Yellow.Of("copy the secret now: it cannot be shown again"))
}

// finishedRotation says what --finish did to a source or a subscription.
func finishedRotation(dropped int) terminal.Text {
	if dropped == 0 {
		return "has only one secret, so there was none to drop"
	}
	return terminal.Format("keeps its newest secret, and has dropped %s", counted(dropped, "older one"))
}
