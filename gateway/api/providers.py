"""Providers, models and deployments, which are for operators alone."""

from typing import Any

from rest_framework import serializers

from gateway.api.base import Filters, OperatorsOnly, RowSerializer, fields_of, filtered_by
from gateway.api.tenants import ByName
from routing.models import Deployment, Model, Provider
from routing.models.served import refuse_unknown_models


class ProviderSerializer(RowSerializer):
    api_key = serializers.CharField(write_only=True, required=False, allow_blank=True, help_text="Never shown.")

    class Meta:
        model = Provider
        fields = fields_of(Provider, "api_key")

    def assign(self, provider: Provider, values: dict[str, Any]) -> None:
        if "api_key" in values:
            provider.store_key(values.pop("api_key"))
        super().assign(provider, values)


@filtered_by(ByName)
class Providers(OperatorsOnly):
    """An address, the formats that it speaks, and a key."""

    queryset = Provider.objects.all()
    serializer_class = ProviderSerializer


class ServedModelSerializer(RowSerializer):
    class Meta:
        model = Model
        fields = fields_of(Model, "created_at")

    def validate(self, values: dict[str, Any]) -> dict[str, Any]:
        refuse_unknown_models(values)
        return values


@filtered_by(ByName)
class Models(OperatorsOnly):
    """The names that clients ask for."""

    queryset = Model.objects.all()
    serializer_class = ServedModelSerializer


class DeploymentSerializer(RowSerializer):
    class Meta:
        model = Deployment
        fields = fields_of(Deployment, "probed")


class DeploymentFilters(Filters):
    model = serializers.IntegerField(required=False)
    provider = serializers.IntegerField(required=False)


@filtered_by(DeploymentFilters)
class Deployments(OperatorsOnly):
    """One provider's model, serving under a name."""

    queryset = Deployment.objects.all()
    serializer_class = DeploymentSerializer
