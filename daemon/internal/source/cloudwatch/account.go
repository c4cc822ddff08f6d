package cloudwatch

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/logging"

	"github.com/kubewitness/kubewitness/config"
	"github.com/kubewitness/kubewitness/daemon/internal/source"
)

// Account is one configured source's way into CloudWatch Logs. Its clusters share its credentials
// and its connections.
type Account struct {
	config config.CloudWatch
	quota  *quota

	mu     sync.Mutex
	client *cloudwatchlogs.Client // nil until the first call
}

// connect makes the client when it is first needed, so that a broken AWS profile fails this source
// and not the daemon's start.
func (a *Account) connect(ctx context.Context) (*cloudwatchlogs.Client, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.client != nil {
		return a.client, nil
	}
	// The SDK renews credentials without its caller's deadline, so the HTTP client has one too.
	httpClient := awshttp.NewBuildableClient().WithTimeout(source.CallTimeout)
	sdk := aws.Config{Region: a.config.Region, HTTPClient: httpClient, Credentials: aws.CredentialsProviderFunc(a.readKeys)}
	if !a.config.AccessKeyID.IsSet() {
		var err error
		if sdk, err = awsconfig.LoadDefaultConfig(ctx, awsconfig.WithRegion(a.config.Region), awsconfig.WithHTTPClient(httpClient)); err != nil {
			return nil, source.Fail(source.Denied, "cannot load AWS's configuration: %w", err)
		}
	}
	// The SDK's own retries would get round the quota, and hide failures from the metrics.
	sdk.Retryer = func() aws.Retryer { return aws.NopRetryer{} }
	sdk.Logger = logging.Nop{}
	if a.config.RoleARN != "" {
		tokens := sts.NewFromConfig(sdk, func(o *sts.Options) {
			if a.config.STSEndpoint != "" {
				o.BaseEndpoint = &a.config.STSEndpoint
			}
		})
		role := stscreds.NewAssumeRoleProvider(tokens, a.config.RoleARN, func(o *stscreds.AssumeRoleOptions) { o.RoleSessionName = "kubewitness" })
		sdk.Credentials = aws.NewCredentialsCache(role, func(o *aws.CredentialsCacheOptions) { o.ExpiryWindow = time.Minute })
	}
	a.client = cloudwatchlogs.NewFromConfig(sdk, func(o *cloudwatchlogs.Options) {
		if a.config.Endpoint != "" {
			o.BaseEndpoint = &a.config.Endpoint
		}
	})
	return a.client, nil
}

// readKeys reads the configured keys afresh, so that they can be rotated.
func (a *Account) readKeys(context.Context) (aws.Credentials, error) {
	id, idErr := a.config.AccessKeyID.Read()
	secret, secretErr := a.config.SecretAccessKey.Read()
	return aws.Credentials{AccessKeyID: id, SecretAccessKey: secret}, errors.Join(idErr, secretErr)
}

// filterLogEvents makes one call, when the quota allows.
func (a *Account) filterLogEvents(ctx context.Context, request *cloudwatchlogs.FilterLogEventsInput) (*cloudwatchlogs.FilterLogEventsOutput, error) {
	if err := a.quota.wait(ctx); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, source.CallTimeout)
	defer cancel()
	client, err := a.connect(ctx)
	if err != nil {
		return nil, err
	}
	// Asking for the credentials first tells their absence from the failure of the call itself.
	if err := a.checkCredentials(ctx, client.Options().Credentials); err != nil {
		return nil, err
	}
	page, err := client.FilterLogEvents(ctx, request)
	if err != nil {
		return nil, a.explain(err, aws.ToString(request.LogGroupName))
	}
	return page, nil
}

func (a *Account) checkCredentials(ctx context.Context, credentials aws.CredentialsProvider) error {
	_, err := credentials.Retrieve(ctx)
	switch {
	case err == nil:
		return nil
	case a.config.RoleARN != "" && errorCode(err) == "AccessDenied":
		return source.Fail(source.Denied, "needs the permission sts:AssumeRole on %s, and that role must trust this identity: %w", a.config.RoleARN, err)
	}
	return source.Fail(source.Denied, "found no AWS credentials: %w", err)
}

var logClass = regexp.MustCompile(`INFREQUENT_ACCESS|Standard log class`)

func (a *Account) explain(err error, group string) error {
	code := errorCode(err)
	if _, throttled := retry.DefaultThrottleErrorCodes[code]; throttled {
		return source.Fail(source.Throttled, "CloudWatch throttles FilterLogEvents; if other programs in this account use it, lower callsPerSecond: %w", err)
	}
	// AWS has refused this under several codes, and each time named the class.
	if logClass.MatchString(err.Error()) {
		return fmt.Errorf("the log group %s is of the Infrequent Access class, which cannot be polled; "+
			"a class cannot be changed, so make the group again in the Standard class: %w", group, err)
	}
	switch code {
	case "AccessDeniedException":
		return source.Fail(source.Denied, "needs the permission logs:FilterLogEvents on the log group %s: %w", group, err)
	case "UnrecognizedClientException", "InvalidSignatureException", "ExpiredTokenException":
		return source.Fail(source.Denied, "AWS does not accept the credentials: %w", err)
	case "ResourceNotFoundException":
		return source.Fail(source.Missing, "there is no log group %s in %s; check the cluster's name, and turn on its audit log", group, a.config.Region)
	case "ServiceUnavailableException":
		return source.Fail(source.Unreachable, "CloudWatch is unavailable: %w", err)
	}
	return fmt.Errorf("reading %s: %w", group, err)
}

func errorCode(err error) string {
	if refusal, ok := errors.AsType[smithy.APIError](err); ok {
		return refusal.ErrorCode()
	}
	return ""
}
