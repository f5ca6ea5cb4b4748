"""Amazon's and Google's clouds, as providers of other makers' models. They sign requests, so no stand-in can work."""

from collections.abc import Mapping

from msgspec import Struct


class Cloud(Struct, frozen=True):
    variables: tuple[str, ...]
    regions: tuple[str, ...]
    """The variables that can name the cloud's region."""
    usual_region: str
    hosts: tuple[str, ...]
    credentials: tuple[str, ...]
    """The variables that hold credentials or say where they are."""
    login: str
    """Where the cloud's own login command stores credentials, within a home folder."""

    def hosts_for(self, env: Mapping[str, str]) -> list[str]:
        regions = {env[name] for name in self.regions if env.get(name)} or {self.usual_region}
        return [host.format(region=region) for host in self.hosts for region in sorted(regions)]

    def names(self) -> tuple[str, ...]:
        return (*self.variables, *self.regions, *self.credentials)


FILES = (
    "AWS_CONFIG_FILE",
    "AWS_SHARED_CREDENTIALS_FILE",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "GOOGLE_APPLICATION_CREDENTIALS",
)
"""The variables that name a file, which the agent must be able to read."""

BEDROCK = Cloud(
    variables=("AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_PROFILE", "AWS_ROLE_ARN", "AWS_CONFIG_FILE"),
    regions=("AWS_REGION", "AWS_DEFAULT_REGION"),
    usual_region="us-east-1",
    hosts=tuple(
        f"{service}.{{region}}.amazonaws.com" for service in ("bedrock-runtime", "bedrock", "sts", "portal.sso", "oidc")
    ),
    credentials=(
        "AWS_BEARER_TOKEN_BEDROCK",
        "AWS_ACCESS_KEY_ID",
        "AWS_SHARED_CREDENTIALS_FILE",
        "AWS_WEB_IDENTITY_TOKEN_FILE",
    ),
    login=".aws",
)
VERTEX = Cloud(
    variables=("GOOGLE_CLOUD_PROJECT", "GCLOUD_PROJECT"),
    regions=("CLOUD_ML_REGION", "GOOGLE_CLOUD_LOCATION"),
    usual_region="us-east5",
    hosts=tuple(
        f"{service}.googleapis.com"
        for service in (
            "{region}-aiplatform",
            "aiplatform",
            "aiplatform.{region}.rep",
            "oauth2",
            "sts",
            "iamcredentials",
        )
    ),
    credentials=("GOOGLE_APPLICATION_CREDENTIALS", "GOOGLE_API_KEY"),
    login=".config/gcloud/application_default_credentials.json",
)
LOGINS = (f"{BEDROCK.login}/credentials", VERTEX.login)


def chosen(switches: Mapping[str, Cloud], env: Mapping[str, str]) -> Cloud | None:
    return next((cloud for name, cloud in switches.items() if env.get(name, "").lower() in ("1", "true")), None)
